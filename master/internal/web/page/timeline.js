// A run as nodes against steps. Each column spans its step's time, and a bar is one attempt of a node at it.

import { now } from './api.js';
import { el, refill } from './dom.js';
import { filteredNodes, nodeFilter } from './filters.js';
import { entriesOf } from './json.js';
import { countStatuses, tally, tone } from './status.js';
import { table } from './table.js';
import { counted, number, took } from './words.js';

const mostTicks = 40;
const failures = ['failed', 'unreachable', 'timeout', 'interrupted', 'held'];

/** @typedef {{id: string, status: string, tone: string}} Row */

/** @param {api.Step} step */
function spanOf(step) {
  const from = Date.parse(step.started ?? '');
  return { from, length: Math.max((step.ended ? Date.parse(step.ended) : now()) - from, 1) };
}

/** @param {import('./run.js').Known} known @param {import('./panel.js').Panel} panel @param {HTMLElement} control stands beside the filter */
export function timeline(known, panel, control) {
  /** @type {api.Step[]} */
  let columns = [];
  /** @type {Row[]} */
  let all = [];
  const steps = el('ol.steps', { ariaLabel: 'Steps' }), summary = el('div.summary', {}), filter = nodeFilter(narrow);
  const nodes = table({
    label: 'Nodes and steps', columns: [['Node', 170, 1]], key: (/** @type {Row} */ node) => node.id, opens: panel,
    cells: ({ id, tone }) => [el(`span.count.${tone}`, {}, id), ...columns.map(step => lane(step, id, known.linesByNode.get(id) ?? [], Boolean(known.run?.test)))],
  });
  nodes.element.classList.add('timeline');
  filter.append(control, summary);

  function narrow() { nodes.show(filteredNodes(all), 'No node to show.'); }

  /** @param {api.Step} step @returns {import('./table.js').Column} */
  const columnOf = step => step.kind === 'orch.rolling' ? [heading(step), 240, 3] : [heading(step), 150, 1];

  /** @param {api.Run} run */
  function show(run) {
    columns = run.steps.filter(step => Object.keys(step.nodes).length > 0);
    all = nodesOf(columns);
    refill(steps, run.steps.map(stepChip));
    refill(summary, el('strong', {}, counted(all.length, 'node')), tally(countStatuses(all)));
    nodes.setColumns([['Node', 170, 0], ...columns.map(columnOf)]);
    narrow();
  }

  return { elements: [steps, filter, nodes.element], show, advance: nodes.draw };
}

/** Returns the nodes in the order that they roll, each with the status that matters most. @param {api.Step[]} steps */
function nodesOf(steps) {
  /** @param {{status: string}} part */
  const weight = ({ status }) => ({ skipped: 0, ok: 1, pending: 2, running: 3 })[status] ?? 4;
  /** @param {api.Step} step */
  const rolls = step => Number(step.kind === 'orch.rolling');
  /** @type {Map<string, Row>} */
  const nodes = new Map();
  for (const step of steps.toSorted((a, b) => rolls(b) - rolls(a))) {
    for (const [id, part] of entriesOf(step.nodes)) {
      const known = nodes.get(id);
      if (!known || weight(part) > weight(known)) nodes.set(id, { id, status: part.status, tone: tone(part.status) });
    }
  }
  return [...nodes.values()];
}

/** @param {api.Step} step */
function stepChip(step) {
  const note = step.status === 'ok' && step.started ? took(spanOf(step).length) : step.status !== 'pending' && step.status;
  return el(`li.count.${tone(step.status)}`, {}, step.id, note && el('span.faint', {}, note));
}

/** @param {api.Step} step */
function heading(step) {
  const parts = Object.values(step.nodes), counts = countStatuses(parts);
  const meter = ['ok', ...failures, 'running'].filter(status => counts[status])
    .map(status => placed(el(`span.${tone(status)}`, {}), { width: 100 * counts[status] / parts.length }));
  const done = `${number(counts.ok ?? 0)}/${number(parts.length)}`;
  return el('div.step', {}, el('span.name', {}, step.id), el('span.faint', {}, done), el('div.meter', {}, meter));
}

/** @param {api.Part} part @param {boolean} test */
function label({ status, step, changes, rolled_back: rolledBack }, test) {
  if (status === 'running') return step ?? status;
  if (status !== 'ok') return `${rolledBack ? 'rolled back' : status}${step ? `: ${step}` : ''}`;
  return changes ? `${changes.length} ${test ? 'to change' : 'changed'}` : status;
}

/**
 * Returns, for each attempt of a node at a step, where its lines lie in the step's span, in percent.
 * @param {api.Step} step @param {string} node @param {api.RunLine[]} lines all that the run has said of the node
 */
function attemptsOf(step, node, lines) {
  const { from, length } = spanOf(step);
  /** @type {number[][]} */
  const attempts = [[]];
  for (const line of lines.filter(line => line.step === step.id)) {
    attempts.at(-1)?.push(Math.min(Math.max(100 * (Date.parse(line.time) - from) / length, 0), 100));
    if (line.failure && failures.some(status => line.text.startsWith(`${step.id}: ${node}: ${status}`))) attempts.push([]);
  }
  if (attempts.length > 1 && attempts.at(-1)?.length === 0 && step.nodes[node].status !== 'running') attempts.pop();
  return attempts;
}

/** @param {api.Step} step @param {string} node @param {api.RunLine[]} lines @param {boolean} test */
function lane(step, node, lines, test) {
  if (!Object.hasOwn(step.nodes, node)) return null;
  const part = step.nodes[node];
  if (tone(part.status) === 'idle' || !step.started) return el('span.label.faint', {}, part.status);
  const attempts = attemptsOf(step, node, lines);
  let start = 0, end = 0;
  const bars = attempts.map((marks, i) => {
    const last = i === attempts.length - 1;
    // Only a rolling step says when it starts on a node. An operator who is shown no lines gets the step's whole span.
    start = Math.min(step.kind === 'orch.rolling' && marks[0] || end, 98);
    end = Math.max(last && part.status === 'running' ? 100 : marks.at(-1) ?? 100, start + 2);
    const ticks = marks.filter(mark => mark > start + 1 && mark < end - 1).slice(-mostTicks).map(mark => placed(el('i', {}), { left: mark }));
    return [placed(el(`span.bar.${last ? tone(part.status) : 'bad'}`, {}), { left: start, width: end - start }), ticks];
  });
  const text = el('span.label', {}, attempts.length > 1 && `attempt ${attempts.length}: `, label(part, test));
  const room = Math.max(100 - end, start, end - start);
  if (room === 100 - end) placed(text, { left: end, 'max-width': room });
  else if (room === start) placed(text, { right: 100 - start, 'max-width': room });
  else placed(text, { left: start, 'max-width': room });
  return el(`div.lane.${tone(part.status)}`, {}, bars, text);
}

/** @param {HTMLElement} element @param {Record<string, number>} percentages */
function placed(element, percentages) {
  for (const [side, percentage] of Object.entries(percentages)) element.style.setProperty(side, `${percentage}%`);
  return element;
}
