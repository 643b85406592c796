// Follows one node's part of a job.

import { get, pathOf } from './api.js';
import { el, fill } from './dom.js';
import { keepFresh, never } from './fresh.js';
import { problemLine } from './problem.js';
import { outcomeView } from './results.js';
import { badge } from './status.js';
import { took } from './words.js';

/** @param {{status: string}} outcome */
export const isOpen = ({ status }) => status === 'pending' || status === 'running';

/** Returns when to ask about some outcomes again. A node that the master has given up on may still report. @param {api.Outcome[]} outcomes */
export function nextLook(outcomes) {
  if (outcomes.some(isOpen)) return 700;
  return outcomes.some(({ status, late }) => !late && (status === 'timeout' || status === 'unreachable')) ? 2000 : never;
}

/** @param {api.Outcome} outcome */
function statusLine({ status, duration_ms: duration }) {
  return el('p.part', {}, badge(status), duration !== undefined && el('span.faint', {}, `in ${took(duration)}`));
}

/**
 * @param {string} job
 * @param {string} node
 * @param {AbortSignal} signal
 * @param {boolean} withStatus
 */
export function liveOutcome(job, node, signal, withStatus) {
  const problem = problemLine(), content = el('div.stack', {});
  let shown = '';
  keepFresh(signal, problem, async () => {
    /** @type {api.Outcome} */
    const outcome = (await get(pathOf('jobs', job), { node }, signal)).nodes[node];
    const standing = `${outcome.status} ${outcome.late?.status}`;
    if (standing !== shown) fill(content, withStatus && statusLine(outcome), isOpen(outcome) ? el('p.faint', {}, 'No result yet.') : outcomeView(outcome));
    shown = standing;
    return nextLook([outcome]);
  });
  return [problem.element, content];
}
