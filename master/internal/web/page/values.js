// Shows values from nodes. A node may send any shape, so nothing here relies on one.

import { el, fill, focusStart } from './dom.js';
import { asText, entriesOf, isDict } from './json.js';
import { counted, shortened } from './words.js';

const shownCharacters = 20000;
export const shownItems = 200;

/**
 * Shows a list or a text a part at a time, since a return may take 63 MiB.
 * @template {string | any[]} T
 * @param {T} whole
 * @param {number} size of a part
 * @param {string} noun what it is made of
 * @param {(part: T) => Child} show
 * @returns {Child}
 */
export function inParts(whole, size, noun, show) {
  if (whole.length <= size) return show(whole);
  const more = el('button.small.more', {
    onclick() {
      const added = [...el('div', {}, inParts(/** @type {T} */ (whole.slice(size)), size, noun, show)).children];
      more.replaceWith(...added);
      if (added[0] instanceof HTMLElement) Object.assign(added[0], { tabIndex: -1 }).focus();
      else focusStart();
    },
  }, `Show more (${counted(whole.length - size, noun)} left)`);
  return [show(/** @type {T} */ (whole.slice(0, size))), more];
}

/** @param {string} text */
const longText = text => inParts(text, shownCharacters, 'character', part => el('span', {}, part));

/** @param {unknown} value */
export const block = value => value === '' ? el('pre.faint', {}, '(empty)') : el('pre', {}, longText(asText(value)));

/**
 * Reports whether a file's header starts at a line. A removed line may also begin with ---, but no hunk starts two lines after it.
 * @param {string[]} lines @param {number} at
 */
const startsHeader = (lines, at) => Boolean(lines[at]?.startsWith('--- ') && lines[at + 1]?.startsWith('+++ ') && lines[at + 2]?.startsWith('@@'));

/** @param {string} text */
function diff(text) {
  const lines = text.replace(/\n$/, '').split('\n');
  const rows = lines.flatMap((line, at) => {
    if (startsHeader(lines, at) || startsHeader(lines, at - 1)) return line.length > '--- '.length ? [{ line, kind: 'place' }] : [];
    return [{ line, kind: { '@': 'place', '+': 'added', '-': 'removed' }[line.slice(0, 1)] ?? '' }];
  });
  return el('pre.diff', {}, inParts(rows, shownItems, 'line', part => part.map(({ line, kind }) => el(`div.${kind}`, {}, longText(line || ' ')))));
}

/**
 * Shows names beside their values.
 * @param {Record<string, unknown>} dict
 * @param {string[]} without names to leave out, beside those whose value is undefined
 * @returns {HTMLElement}
 */
export function facts(dict, without = []) {
  /** @param {[string, unknown]} entry */
  function fact([name, value]) {
    if (name === 'diff' && typeof value === 'string' && value) return el('div.wide', {}, diff(value));
    const shown = value instanceof Node ? value : isDict(value) && 'diff' in value ? facts(value) : block(value);
    return el('dl', {}, el('dt', {}, shortened(name, 200)), el('dd', {}, shown));
  }
  const entries = entriesOf(dict).filter(([name, value]) => value !== undefined && !without.includes(name));
  return el('div.facts', {}, inParts(entries, shownItems, 'key', part => part.map(fact)));
}

/**
 * Makes a section whose content is built when it is first opened.
 * @param {Child} summary
 * @param {() => Child} build
 * @param {boolean} open
 */
export function fold(summary, build, open) {
  const content = el('div.folded', {}, open && build()), element = el('details', { open }, el('summary', {}, summary), content);
  if (!open) element.addEventListener('toggle', () => fill(content, build()), { once: true });
  return element;
}
