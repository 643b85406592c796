// Remembers, for each entry of the tab's history, how far its screen was scrolled and which row was chosen.

import { the } from './dom.js';

/** @typedef {{main?: number, table?: number, row?: string}} Place */

let entry = '';

/** Saves the place of the screen that is shown. */
export function savePlace() {
  const table = the('main .table');
  if (entry) sessionStorage.setItem(entry, JSON.stringify({ main: the('main')?.scrollTop, table: table?.scrollTop, row: table?.dataset.row }));
}

/** Takes up the entry that the browser has gone to. @param {boolean} itsOwn whether the next screen is the one that the address names */
export function enterPlace(itsOwn) {
  entry = itsOwn ? history.state?.entry ?? crypto.randomUUID() : '';
  if (entry) history.replaceState({ entry }, '');
}

/** @returns {Place} */
export const recalledPlace = () => JSON.parse(sessionStorage.getItem(entry) ?? '{}');

/** Returns a function for a long screen to call once it has its content. Only the first call scrolls. */
export function scrollRestorer() {
  let { main } = recalledPlace();
  return () => {
    if (main) the('main').scrollTop = main;
    main = 0;
  };
}
