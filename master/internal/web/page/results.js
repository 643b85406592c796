// Shows what a job did on a node. A node may send any shape, so nothing here relies on one.

import { el } from './dom.js';
import { asText, entriesOf, isDict, numberOf } from './json.js';
import { badge } from './status.js';
import { block, facts, fold, inParts, shownItems } from './values.js';
import { counted, shortened, took } from './words.js';

const keySeparator = '_|-';

/** @typedef {{name?: unknown, result?: unknown, comment?: unknown, changes?: unknown, warnings?: unknown, duration?: unknown, __run_num__?: unknown}} State */

/** @param {unknown} value */
const isEmpty = value => isDict(value) || Array.isArray(value) ? Object.keys(value).length === 0 : !value;

/** @param {State} state */
export function standing({ result, changes }) {
  if (result === null) return 'would change';
  if (result !== true) return 'failed';
  return isEmpty(changes) ? 'unchanged' : 'changed';
}

/** @param {State} state */
const isQuiet = state => standing(state) === 'unchanged' && isEmpty(state.warnings);

/** @param {unknown} changes */
function changesView(changes) {
  if (!isDict(changes)) return block(changes);
  if (Array.isArray(changes.undo) && Object.keys(changes).length === 1) return block(changes.undo.map(asText).join('\n'));
  // Most commands are silent.
  return facts(changes, ['stdout', 'stderr'].filter(stream => changes[stream] === ''));
}

/**
 * @param {string} id
 * @param {string} kind such as file.managed
 * @param {State} state
 * @param {...(string | false | undefined)} cautions
 */
export function stateView(id, kind, state, ...cautions) {
  const duration = numberOf(state.duration), { name, comment } = state;
  const named = typeof name === 'string' && name !== id && !(typeof comment === 'string' && comment.includes(name)) && shortened(name, 200);
  const warnings = isEmpty(state.warnings) ? [] : [state.warnings].flat().map(warning => `Warning: ${asText(warning)}`);
  const summary = [
    badge(standing(state)), el('span.name', {}, shortened(id, 200)), el('span.faint', {}, shortened(kind, 200)), named && el('span.faint', {}, named),
    duration !== undefined && el('span.faint.end', {}, took(duration)),
  ];
  const notes = [...cautions, ...warnings].filter(Boolean).join('\n');
  return fold(summary, () => [
    !isEmpty(comment) && block(comment), notes && el('div.caution', {}, block(notes)), !isEmpty(state.changes) && changesView(state.changes),
  ], !isQuiet(state));
}

/** @param {[string, State][]} states */
function statesView(states) {
  return inParts(states, shownItems, 'state', part => part.map(([key, state]) => {
    const parts = key.split(keySeparator);
    return stateView(parts[1], `${parts[0]}.${parts.at(-1)}`, state);
  }));
}

/** @param {unknown} value @returns {Child} */
export function returnView(value) {
  if (typeof value === 'string' && value.trim() === '') return el('p.faint', {}, 'No output.');
  if (!isDict(value) || isEmpty(value)) return block(value);
  const entries = entriesOf(value);
  if (!entries.every(([key, state]) => key.includes(keySeparator) && isDict(state) && 'result' in state)) return facts(value);
  const states = /** @type {[string, State][]} */ (entries).sort(([, a], [, b]) => (numberOf(a.__run_num__) ?? 0) - (numberOf(b.__run_num__) ?? 0));
  const quiet = states.filter(([, state]) => isQuiet(state));
  return [
    statesView(states.filter(([, state]) => !isQuiet(state))),
    quiet.length > 0 && fold(el('span.faint', {}, counted(quiet.length, 'unchanged state')), () => statesView(quiet), false),
  ];
}

/** Shows one node's part of a job, but for its status. @param {api.Outcome} outcome @returns {Child} */
export function outcomeView({ comment, reason, late, ...outcome }) {
  return [
    comment && block(comment), reason && el('div.caution.bad', {}, block(reason)), 'return' in outcome && returnView(outcome.return),
    late && [el('p.part.late', {}, 'Reported later: ', badge(late.status)), outcomeView(late)],
  ];
}
