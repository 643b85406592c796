// Fields, and the form that sends them.

import { el } from './dom.js';
import { problemLine } from './problem.js';

/** What a form's fields hold, by name and without outer spaces. One that is empty is absent. @typedef {Record<string, string | undefined>} Values */

/** @param {string} label @param {HTMLElement} control @param {Child=} hint */
export const field = (label, control, hint) => el('label.field', {}, el('span.name', {}, label), control, hint && el('span.faint', {}, hint));

/** @param {string} label @param {Partial<HTMLInputElement>} properties @param {Child=} hint */
export const textField = (label, properties, hint) => field(label, el('input', { spellcheck: false, autocomplete: 'off', ...properties }), hint);

/** @param {string} label @param {Partial<HTMLInputElement>} properties */
export const checkbox = (label, properties) => el('label.check', {}, el('input', { type: 'checkbox', ...properties }), label);

/** @param {HTMLFormElement} form @returns {Values} */
export const valuesOf = form => Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, String(value).trim()]).filter(([, value]) => value));

/**
 * Makes a form that is sent once at a time, and that says why it failed.
 * @param {Child} fields
 * @param {Child} buttons
 * @param {(values: Values, key: string) => Promise<void>} send its key is the same each time, so that a second try starts nothing twice
 */
export function form(fields, buttons, send) {
  const problem = problemLine(), key = crypto.randomUUID();
  const element = el('form', {
    async onsubmit(event) {
      event.preventDefault();
      if (element.ariaBusy) return;
      element.ariaBusy = 'true';
      problem.clear();
      await send(valuesOf(element), key).catch(problem.show);
      element.ariaBusy = null;
    },
  }, fields, problem.element, el('div.buttons', {}, buttons));
  return element;
}
