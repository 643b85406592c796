// What a run has done to one node.

import { get } from './api.js';
import { arrange, el, refill } from './dom.js';
import { keepFresh } from './fresh.js';
import { linkTo } from './layout.js';
import { liveOutcome } from './outcome.js';
import { problemLine } from './problem.js';
import { lineList, stepLine } from './progress.js';
import { badge } from './status.js';
import { block, fold } from './values.js';
import { callOf, timeOfDay } from './words.js';

// More than the master keeps.
const everyJob = 1_000_000;

/**
 * Puts each job with those that it repeats. A call that did not succeed on the node, and is made again, is another attempt.
 * @param {api.JobSummary[]} jobs oldest first
 */
function withAttempts(jobs) {
  /** @type {Map<string, api.JobSummary[]>} */
  const unsettled = new Map();
  return jobs.map(job => {
    const attempts = unsettled.get(callOf(job)) ?? [];
    attempts.push(job);
    if (job.node_status === 'ok') unsettled.delete(callOf(job));
    else unsettled.set(callOf(job), attempts);
    return { job, attempts };
  });
}

/** @param {import('./run.js').Known} known @param {string} node @param {AbortSignal} signal */
export function turnView(known, node, signal) {
  const problem = problemLine(), steps = el('div', {}), jobs = el('div', {}), lines = lineList(), none = el('div', {});
  /** @type {Map<string, HTMLElement>} */
  const folds = new Map();
  const partsOf = () => known.run?.steps.filter(step => Object.hasOwn(step.nodes, node)).map(step => ({ ...step.nodes[node], id: step.id })) ?? [];

  /** @param {{job: api.JobSummary, attempts: api.JobSummary[]}} entry */
  function jobFold({ job, attempts }) {
    const worthReading = job === attempts.at(-1) && (job.function.startsWith('state.') || job.node_status !== 'ok');
    const content = () => [liveOutcome(job.job, node, signal, false), el('p.links', {}, linkTo('job', job.job, { node }))];
    const element = folds.get(job.job) ?? fold(null, content, worthReading);
    folds.set(job.job, element);
    refill(/** @type {HTMLElement} */ (element.firstChild), badge(job.node_status ?? 'pending'), el('code', {}, callOf(job)),
      attempts.length > 1 && el('span.tag', {}, `attempt ${attempts.indexOf(job) + 1} of ${attempts.length}`), el('time.faint.end', {}, timeOfDay(job.started)));
    return element;
  }

  keepFresh(signal, problemLine(), async () => {
    refill(steps, partsOf().map(part => stepLine(part.id, part, part.rolled_back && badge('rolled back'), el('span.faint', {}, part.step))));
    lines.show(known.linesByNode.get(node) ?? []);
    return 300;
  });
  keepFresh(signal, problem, async () => {
    /** @type {api.JobSummary[]} */
    const kept = await get('jobs', { run: known.id, node, last: everyJob }, signal);
    arrange(jobs, withAttempts(kept.toReversed()).map(jobFold));
    // A run outlives its jobs, and keeps a line for each change.
    const changes = partsOf().flatMap(part => part.changes ?? []).join('\n');
    refill(none, kept.length === 0 && [el('p.faint', {}, 'The master holds no job of this run for this node.'), changes && block(changes)]);
    return 1000;
  });
  return [problem.element, el('h3', {}, 'Steps'), steps, el('h3', {}, 'Results'), jobs, none, lines.elements];
}
