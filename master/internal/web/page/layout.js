// The parts that most screens have.

import { addressOf } from './address.js';
import { el } from './dom.js';
import { entitle } from './title.js';

/** Makes a screen's heading, and gives the tab the same title. @param {string} text */
export function heading(text) {
  entitle({ screen: text });
  return el('h1', { tabIndex: -1 }, text);
}

/** @param {...Child} children */
export const titleBar = (...children) => el('div.title', {}, children);

/** Returns the parts of the line under a heading. @param {...Child} facts */
export const aboutParts = (...facts) => facts.filter(Boolean).map(fact => el('span', {}, fact));

/** @param {'job' | 'run' | 'review'} kind @param {string} id @param {Query=} query */
export const linkTo = (kind, id, query) => el('a', { href: addressOf(`${kind}s`, id, query) }, `${kind[0].toUpperCase()}${kind.slice(1)} ${id}`);

/** @param {string} address @param {string} label @param {boolean} current */
export const navigationLink = (address, label, current) => el('a', { href: address, ariaCurrent: current ? 'page' : null }, label);

/** @param {Child} title @param {...Child} content */
export const card = (title, ...content) => el('section.card', {}, el('h2', {}, title), content);
