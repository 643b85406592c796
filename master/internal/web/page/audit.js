import { parameter } from './address.js';
import { get } from './api.js';
import { el, fill } from './dom.js';
import { choiceBox, filterBar, searchBox } from './filters.js';
import { keepFresh, whenChanged } from './fresh.js';
import { nodeList } from './groups.js';
import { heading, linkTo, titleBar } from './layout.js';
import { paged } from './pages.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { badge } from './status.js';
import { table } from './table.js';
import { facts } from './values.js';
import { someOf, when } from './words.js';

/** @param {api.AuditEntry} entry */
const verdict = entry => badge(entry.allowed ? 'allowed' : 'refused');

/** @param {api.AuditEntry} entry */
const key = entry => String(entry.sequence);

/** @param {Visit} visit */
export function auditScreen({ signal }) {
  const problem = problemLine(), panel = sidePanel(signal, 'entry', entryView, sequence => `Entry ${sequence}`);
  const entries = table({
    label: 'Audit log', key, opens: panel,
    columns: [['Time', 220, 0], ['Who', 120, 1], ['Call', 150, 0], ['Request', 200, 4], ['Nodes', 120, 1], ['Outcome', 100, 0]],
    cells: entry => [when(entry.time), entry.who, entry.call, entry.request, someOf(entry.nodes, 2), verdict(entry)],
  });
  const { footer, restart } = paged(signal, problem, {
    path: 'audit', nouns: 'entries', key, show: entries.show,
    query: () => ({ operator: parameter('operator'), node: parameter('node'), refused: parameter('show') === 'refused' }),
  });
  const filter = filterBar(searchBox('operator', 'Operator', restart), searchBox('node', 'Node', restart),
    choiceBox('show', 'Outcome', [['', 'All entries'], ['refused', 'Refusals']], restart));
  return [el('main', {}, titleBar(heading('Audit log')), filter, problem.element, entries.element, footer), panel.element];
}

/** @param {string} sequence @param {AbortSignal} signal */
function entryView(sequence, signal) {
  const problem = problemLine(), content = el('div.stack', {});
  const show = whenChanged((/** @type {api.AuditEntry} */ entry) => fill(content, el('p.part', {}, verdict(entry)), facts({
    time: when(entry.time), who: entry.who, call: entry.call, request: entry.request || undefined, refusal: entry.refusal,
    'approved by': entry.approved_by?.join(', '), started: entry.started && linkTo(entry.call.startsWith('runs.') ? 'run' : 'job', entry.started),
    nodes: entry.nodes.length > 0 ? nodeList(entry.nodes) : undefined,
  })));
  // An entry is written before its call, and completed after it.
  keepFresh(signal, problem, async () => {
    const [entry] = await get('audit', { before: Number(sequence) + 1, last: 1 }, signal);
    if (entry && key(entry) === sequence) show(entry);
    else fill(content, el('p.faint', {}, 'The master keeps no such entry.'));
    return 5000;
  });
  return [problem.element, content];
}
