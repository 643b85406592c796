// Shows what nodes return. A node may send any shape, so nothing here relies on one.

import { asText, counted, el, fill, took } from './dom.js';

const shownCharacters = 20000;
const shownItems = 200;
const keySeparator = '_|-';

const isDict = (/** @type {unknown} */ value) => typeof value === 'object' && value !== null && !Array.isArray(value);

/**
 * Shows a list or a text a part at a time, since a return may take 63 MiB.
 * @template {string | any[]} T
 * @param {T} whole
 * @param {number} size of a part
 * @param {(part: T) => Node[]} show
 * @returns {Node[]}
 */
function inParts(whole, size, show) {
  const more = el('button.more', { onclick: () => more.replaceWith(...inParts(whole.slice(size), size, show)) }, 'Show more');
  return [...show(whole.slice(0, size)), ...whole.length > size ? [more] : []];
}

/** @param {unknown} value */
export const block = value => el('pre', {}, inParts(asText(value), shownCharacters, part => [el('span', {}, part)]));

/** @param {string} text */
function diff(text) {
  const kind = line => /^(@@|---|\+\+\+)/.test(line) ? 'place' : { '+': 'added', '-': 'removed' }[line[0]] ?? '';
  const show = lines => lines.map(line => el(`div.${kind(line)}`, {}, inParts(line || ' ', shownCharacters, part => [el('span', {}, part)])));
  return el('pre.diff', {}, inParts(text.trimEnd().split('\n'), shownItems, show));
}

/** @param {Record<string, unknown>} dict */
export function facts(dict) {
  const show = ([name, value]) => name === 'diff' && typeof value === 'string'
    ? [el('dd.wide', {}, diff(value))] : [el('dt', {}, name.slice(0, 200)), el('dd', {}, block(value))];
  return el('dl', {}, inParts(Object.entries(dict).filter(([, value]) => value !== ''), shownItems, entries => entries.flatMap(show)));
}

/**
 * Makes a section whose content is built when it is first opened.
 * @param {import('./dom.js').Child[]} summary
 * @param {(content: HTMLElement) => void} build
 * @param {boolean} open
 */
export function fold(summary, build, open) {
  const content = el('div.folded', {}), element = el('details', { open }, el('summary', {}, summary), content);
  element.addEventListener('toggle', () => build(content), { once: true });
  return element;
}

/** @param {any} state @returns {[word: string, tone: string]} */
function standing({ result, changes }) {
  if (result === null) return ['would change', 'held'];
  if (result !== true) return ['failed', 'bad'];
  return changes && Object.keys(changes).length > 0 ? ['changed', 'good'] : ['unchanged', 'idle'];
}

/** @param {[string, any]} entry */
function stateResult([key, state]) {
  const parts = key.split(keySeparator).map(part => part.slice(0, 200)), [word, tone] = standing(state);
  const summary = [
    el(`span.badge.${tone}`, {}, word), el('span.name', {}, parts[1]), el('span.faint', {}, `${parts[0]}.${parts.at(-1)}`),
    typeof state.duration === 'number' && el('span.faint.end', {}, took(state.duration)),
  ];
  const details = content => fill(content,
    state.comment && block(state.comment), state.warnings && block(state.warnings),
    state.changes && (isDict(state.changes) ? facts(state.changes) : block(state.changes)));
  return fold(summary, details, word !== 'unchanged');
}

/** @param {unknown} value */
function returned(value) {
  const entries = isDict(value) ? Object.entries(value) : [];
  if (entries.length === 0 || !entries.every(([key, state]) => key.includes(keySeparator) && isDict(state) && 'result' in state)) {
    return [entries.length > 0 ? facts(value) : block(value)];
  }
  const order = ([, { __run_num__: number }]) => typeof number === 'number' ? number : 0;
  entries.sort((a, b) => order(a) - order(b));
  const { true: quiet, false: notable = [] } = Object.groupBy(entries, ([, state]) => standing(state)[0] === 'unchanged');
  const list = states => inParts(states, shownItems, part => part.map(stateResult));
  return [...list(notable), quiet && fold([el('span.faint', {}, counted(quiet.length, 'unchanged state'))], content => fill(content, list(quiet)), false)];
}

/**
 * Shows one node's part of a job.
 * @param {{comment?: string, return?: unknown, late?: any}} outcome
 * @returns {import('./dom.js').Child[]}
 */
export function outcomeView(outcome) {
  return [
    outcome.comment && block(outcome.comment), ...'return' in outcome ? returned(outcome.return) : [],
    ...outcome.late ? [el('h3', {}, `Reported later: ${outcome.late.status}`), ...outcomeView(outcome.late)] : [],
  ];
}
