import { get, keepFresh } from './api.js';
import { badge, countStatuses, el, fill, problemLine, sidePanel, tally, tone, when } from './dom.js';
import { outcomeView } from './results.js';
import { cell, nodeFilter, table } from './table.js';

const isOpen = (/** @type {{status: string}} */ { status }) => status === 'pending' || status === 'running';

/** @param {{function: string, arguments?: string}} job */
export const callOf = job => `${job.function} ${job.arguments ?? ''}`.trim();

/** @param {AbortSignal} signal */
export function jobsScreen(signal) {
  const problem = problemLine();
  const jobs = table({
    key: job => job.job, pick: job => { location.hash = `#/jobs/${job.job}`; }, empty: 'No job has been started yet.',
    cells: job => [el('div.name', {}, job.job), cell(callOf(job)), cell(job.target), cell(tally(job.counts)), cell(job.operator), cell(when(job.started))],
  });
  jobs.columns([['Job', 130, 0], ['Function', 200, 3], ['Target', 130, 2], ['Nodes', 190, 2], ['Operator', 100, 1], ['Started', 210, 0]]);
  keepFresh(signal, 2000, problem.show, async () => jobs.show(await get('jobs', { last: 500 }, signal)));
  return el('main', {}, el('div.title', {}, el('h1', {}, 'Jobs')), problem.element, jobs.element);
}

/** @param {AbortSignal} signal @param {string} id */
export function jobScreen(signal, id) {
  const problem = problemLine(), panel = sidePanel(), title = el('div.title', {}), about = el('p.about', {});
  let all = [];
  const filter = nodeFilter(narrow);
  const nodes = table({
    key: node => node.id, cells: node => [el('div.name', {}, node.id), cell(badge(node.status)), cell(node.comment?.slice(0, 300))], empty: 'No node fits.',
    pick(node) {
      const { content, signal: opened } = panel.open(node.id, signal);
      showOutcome(content, id, node.id, opened);
    },
  });
  nodes.columns([['Node', 180, 1], ['Status', 130, 0], ['Comment', 200, 2]]);
  function narrow() { nodes.show(all.filter(filter.keeps)); }
  keepFresh(signal, 1000, problem.show, async () => {
    const job = await get(`jobs/${encodeURIComponent(id)}`, { brief: true }, signal);
    all = Object.entries(job.nodes).map(([id, outcome]) => ({ id, tone: tone(outcome.status), ...outcome }));
    fill(title, el('h1', {}, callOf(job)), el('div.summary', {}, tally(countStatuses(all))));
    fill(about, [`Job ${job.job}`, job.run ? el('a', { href: `#/runs/${job.run}` }, `Run ${job.run}`) : job.target, job.operator, when(job.started)]
      .filter(Boolean).map(fact => el('span', {}, fact)));
    narrow();
    return !all.some(isOpen);
  });
  return [el('main', {}, title, about, problem.element, filter.element, nodes.element), panel.element];
}

/**
 * Keeps one node's part of a job in an element, until it is final.
 * @param {HTMLElement} into @param {string} job @param {string} node @param {AbortSignal} signal
 */
export function showOutcome(into, job, node, signal) {
  const problem = problemLine();
  fill(into, problem.element);
  keepFresh(signal, 1000, problem.show, async () => {
    const outcome = (await get(`jobs/${encodeURIComponent(job)}`, { node }, signal)).nodes[node];
    fill(into, problem.element, isOpen(outcome) ? el('p.faint', {}, `It is ${outcome.status}.`) : outcomeView(outcome));
    return !isOpen(outcome);
  });
}
