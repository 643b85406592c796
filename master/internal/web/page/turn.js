// What a run has done to one node.

import { get, keepFresh } from './api.js';
import { badge, el, fill, problemLine } from './dom.js';
import { callOf, showOutcome } from './jobs.js';
import { block, fold } from './results.js';

/**
 * @param {{run: any, linesByNode: Map<string, any[]>}} known
 * @param {string} node
 * @param {{content: HTMLElement, signal: AbortSignal}} panel
 */
export function showTurn(known, node, { content, signal }) {
  const problem = problemLine(), steps = el('div', {}), jobs = el('div', {}), lines = el('ol.lines', {});
  const listed = new Set();
  let shown = '';
  fill(content, problem.element, el('h3', {}, 'Steps'), steps, el('h3', {}, 'Results'), jobs, el('h3', {}, 'Progress'), lines);
  keepFresh(signal, 300, problem.show, async () => {
    const parts = known.run.steps.filter(step => Object.hasOwn(step.nodes, node)).map(step => ({ ...step.nodes[node], id: step.id }));
    const said = known.linesByNode.get(node) ?? [], standing = JSON.stringify([parts, said.length]);
    if (standing === shown) return;
    fill(steps, parts.map(part => el('div.part', {}, badge(part.status), el('span.name', {}, part.id), el('span.faint', {}, part.step), part.comment && block(part.comment))));
    fill(lines, said.slice(-500).map(line => el(`li.${line.failure ? 'bad' : ''}`, {}, el('time', {}, new Date(line.ms).toLocaleTimeString(undefined, { hour12: false })), line.text)));
    const kept = await get('jobs', { run: known.run.run, node, last: 200 }, signal);
    if (listed.size === 0) fill(jobs, kept.length === 0 && withoutJobs(parts));
    for (const job of kept.toReversed().filter(job => !listed.has(job.job))) {
      listed.add(job.job);
      jobs.append(fold([el('code', {}, callOf(job))], into => showOutcome(into, job.job, node, signal), job.function.startsWith('state.') || !job.ok));
    }
    shown = standing;
  });
}

/** A run outlives its jobs, and keeps a line for each change. @param {{changes?: string[]}[]} parts */
function withoutJobs(parts) {
  const changes = parts.flatMap(part => part.changes ?? []);
  return [el('p.faint', {}, 'The master holds no job of this run for this node.'), changes.length > 0 && block(changes.join('\n'))];
}
