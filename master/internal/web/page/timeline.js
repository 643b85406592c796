// A run as nodes against steps. Each column spans its step's time, and a bar is a node's part of that.

import { now } from './api.js';
import { counted, countStatuses, el, fill, tally, tone, took } from './dom.js';
import { nodeFilter, table } from './table.js';

const mostTicks = 40;

/** @param {any} step */
function spanOf(step) {
  const from = Date.parse(step.started);
  return { from, length: Math.max((step.ended ? Date.parse(step.ended) : now()) - from, 1) };
}

/**
 * @param {{run: any, linesByNode: Map<string, any[]>}} known
 * @param {(node: string) => void} pick
 */
export function timeline(known, pick) {
  let columns = [], all = [];
  const steps = el('ol.steps', {}), summary = el('div.summary', {}), filter = nodeFilter(narrow);
  const nodes = table({
    key: node => node.id, pick: node => pick(node.id), empty: 'No node to show.',
    cells: ({ id, tone }) => [el(`div.name.count.${tone}`, {}, id), ...columns.map(step => lane(step, id, known.linesByNode.get(id) ?? [], known.run.test))],
  });
  nodes.element.classList.add('timeline');
  filter.element.append(summary);

  function narrow() { nodes.show(all.filter(filter.keeps)); }

  function show() {
    columns = known.run.steps.filter(step => Object.keys(step.nodes).length > 0);
    all = nodesOf(columns);
    fill(steps, known.run.steps.map(stepChip));
    fill(summary, el('strong', {}, counted(all.length, 'node')), tally(countStatuses(all)));
    nodes.columns([['Node', 170, 0], ...columns.map(step => step.kind === 'orch.rolling' ? [heading(step), 240, 3] : [heading(step), 130, 1])]);
    narrow();
  }

  return { elements: [steps, filter.element, nodes.element], show, advance: nodes.draw };
}

/** Returns the nodes in the order that they roll, each with the status that matters most. @param {any[]} steps */
function nodesOf(steps) {
  const weight = ({ status }) => ({ skipped: 0, ok: 1, pending: 2, running: 3 })[status] ?? 4;
  const nodes = new Map(), rolls = step => Number(step.kind === 'orch.rolling');
  for (const step of steps.toSorted((a, b) => rolls(b) - rolls(a))) {
    for (const [id, part] of Object.entries(step.nodes)) {
      if (!nodes.has(id) || weight(part) > weight(nodes.get(id))) nodes.set(id, { id, status: part.status, tone: tone(part.status) });
    }
  }
  return [...nodes.values()];
}

/** @param {any} step */
function stepChip(step) {
  const title = [`${step.kind}: ${step.status}`, step.comment].filter(Boolean).join('\n');
  const note = step.status === 'ok' && step.started ? took(spanOf(step).length) : step.status !== 'pending' && step.status;
  return el(`li.count.${tone(step.status)}`, { title }, step.id, note && el('span.faint', {}, note));
}

/** @param {any} step */
function heading(step) {
  const parts = Object.values(step.nodes), counts = countStatuses(parts);
  const meter = ['ok', 'failed', 'unreachable', 'timeout', 'interrupted', 'held', 'running'].filter(status => counts[status]).map(status => {
    const share = el(`span.${tone(status)}`, {});
    share.style.width = `${100 * counts[status] / parts.length}%`;
    return share;
  });
  const done = `${(counts.ok ?? 0).toLocaleString('en')}/${parts.length.toLocaleString('en')}`;
  return el('div.step', { title: step.id }, el('span.name', {}, step.id), el('span.faint', {}, done), el('div.meter', {}, meter));
}

/** @param {any} part @param {boolean} test */
function label({ status, step, changes }, test) {
  if (status === 'running') return step ?? status;
  if (status !== 'ok') return step ? `${status}: ${step}` : status;
  return changes ? `${changes.length} ${test ? 'to change' : 'changed'}` : status;
}

/** @param {any} step @param {string} node @param {any[]} lines all that the run has said of the node @param {boolean} test */
function lane(step, node, lines, test) {
  if (!Object.hasOwn(step.nodes, node)) return el('div.lane', {});
  const part = step.nodes[node];
  if (tone(part.status) === 'idle' || !step.started) return el('div.lane', {}, el('span.label.faint', {}, part.status));
  const { from, length } = spanOf(step);
  const marks = lines.filter(line => line.step === step.id).map(line => Math.min(Math.max(100 * (line.ms - from) / length, 0), 100));
  // Only a rolling step says when it starts on a node. An operator who is shown no lines gets the step's whole span.
  const start = Math.min(step.kind === 'orch.rolling' && marks[0] || 0, 98), end = Math.max(part.status === 'running' ? 100 : marks.at(-1) ?? 100, start + 2);
  const ticks = marks.filter(mark => mark > start + 1 && mark < end - 1).slice(-mostTicks).map(mark => placed(el('i', {}), { left: mark }));
  const text = el('span.label', {}, label(part, test));
  if (end < 60) placed(text, { left: end });
  else if (start > 40) placed(text, { right: 100 - start });
  else placed(text, { left: start, maxWidth: end - start }).classList.add('inside');
  return el(`div.lane.${tone(part.status)}`, {}, placed(el('span.bar', {}), { left: start, width: end - start }), ticks, text);
}

/** @param {HTMLElement} element @param {Record<string, number>} percentages */
function placed(element, percentages) {
  for (const [side, percentage] of Object.entries(percentages)) element.style[side] = `${percentage}%`;
  return element;
}
