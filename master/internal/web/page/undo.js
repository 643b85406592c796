// The page undoes a job only from a test of that undo.

import { addressOf, go } from './address.js';
import { allowedFor, pathOf } from './api.js';
import { el } from './dom.js';
import { entriesOf } from './json.js';
import { isOpen } from './outcome.js';
import { counted, someOf } from './words.js';

/** @param {{job: string}} started */
const showStarted = started => go(addressOf('jobs', started.job));

/** Returns what a job undoes, if it is an undo. @param {api.Job} job */
export function undoOf(job) {
  const found = job.function === 'state.undo' && job.arguments?.match(/^([\w-]+)( test=True)?$/);
  return found ? { job: found[1], test: Boolean(found[2]) } : null;
}

/** @param {api.Job} job @returns {import('./actions.js').Action} */
export const testUndo = job => ({ label: 'Test an undo', path: pathOf('jobs', job.job, 'undo'), given: () => ({ test: true }), done: showStarted });

/**
 * Returns the action that does what a finished test of an undo has shown, if there is one.
 * @param {api.Job} test
 * @param {AbortSignal} signal
 * @returns {Promise<import('./actions.js').Action | undefined>}
 */
export async function undoAfter(test, signal) {
  const undo = undoOf(test), outcomes = entriesOf(test.nodes), groups = test.groups ?? [];
  if (!undo?.test || outcomes.some(([, outcome]) => isOpen(outcome)) || !groups.some(group => group.function && group.result !== true && hasChanges(group))) return;
  const ofAll = test.target === `the nodes of job ${undo.job}`;
  if (!(await allowedFor({ job: undo.job, target: ofAll ? '' : test.target }, signal)).includes('undo')) return;
  const { tested = [], silent = [] } = Object.groupBy(outcomes.map(([id]) => id), id => ['ok', 'failed'].includes(test.nodes[id].status) ? 'tested' : 'silent');
  return {
    label: 'Undo', look: 'primary', path: pathOf('jobs', undo.job, 'undo'), done: showStarted,
    given: () => ofAll && silent.length === 0 ? {} : { target: `L@${tested.join(',')}` },
    question: () => ({
      title: `Undo job ${undo.job} on ${counted(tested.length, 'node')}`,
      content: [
        el('p', {}, 'Each node puts back what the test shows, and leaves what has changed since. An undo cannot itself be undone.'),
        groups.some(group => group.result === false) && el('p.notice', {}, 'Some of the job cannot be undone, as the test says. The rest is.'),
        silent.length > 0 && el('p.notice', {}, `Left out, since they did not run the test: ${someOf(silent, 12)}.`),
      ],
    }),
  };
}

/** @param {api.Group} group */
const hasChanges = group => Object.keys(group.changes ?? {}).length > 0;
