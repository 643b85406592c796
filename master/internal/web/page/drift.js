import { addressOf, here, parameter } from './address.js';
import { el, fill, refill } from './dom.js';
import { choiceBox, filterBar } from './filters.js';
import { keepFresh, whenChanged } from './fresh.js';
import { entriesOf } from './json.js';
import { aboutParts, heading, linkTo, titleBar } from './layout.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { returnView } from './results.js';
import { badge, countStatuses, tally } from './status.js';
import { table } from './table.js';
import { targetBox, targeted } from './targets.js';
import { block } from './values.js';
import { counted, someOf, when } from './words.js';

/** @typedef {api.Drift & {id: string}} Row */

// In the order that they are listed.
const statuses = ['drifted', 'unknown', 'unchecked', 'clean'];

/** @param {api.Drift} drift */
function inWords({ states, count, comment }) {
  if (states) return someOf(states, states.length, count);
  return count ? counted(count, 'state') : comment;
}

/** @param {Visit} visit */
export function driftScreen(visit) {
  const problem = problemLine(), summary = el('div.summary', { role: 'status' }), panel = sidePanel(visit.signal, 'node', driftView);
  const check = el('a.button', { href: addressOf('test', 'states', { target: '*' }), hidden: !visit.allowed.includes('test_states') }, 'Check now');
  /** @type {Row[]} */
  let all = [];
  const nodes = table({
    label: 'Drift', columns: [['Node', 160, 1], ['Status', 130, 0], ['What differs', 200, 3], ['Checked', 220, 0]], opens: panel,
    key: (/** @type {Row} */ row) => row.id, cells: row => [row.id, badge(row.status), inWords(row), when(row.time)],
  });

  function narrow() {
    const wanted = parameter('show');
    nodes.show(all.filter(row => !wanted || row.status === wanted), wanted ? `No node is ${wanted}.` : 'No node to show.');
  }

  const box = targetBox(visit, problem, {
    path: 'drift', everyNode: '*',
    /** @param {{nodes: Record<string, api.Drift>} | null} answer */
    show(answer) {
      all = entriesOf(answer?.nodes ?? {}).map(([id, drift]) => ({ id, ...drift })).sort((a, b) => statuses.indexOf(a.status) - statuses.indexOf(b.status));
      check.href = addressOf('test', 'states', { target: here().name || '*' });
      refill(summary, tally(countStatuses(all)));
      narrow();
    },
  });
  const choice = choiceBox('show', 'Status', [['', 'All nodes'], ['drifted', 'Drifted'], ['unknown', 'Unknown'], ['unchecked', 'Unchecked'], ['clean', 'Clean']], narrow);
  const about = el('p.about', {}, 'What each node’s latest highstate, or test of it, has shown.');
  return [el('main', {}, titleBar(heading('Drift'), summary, check), about, filterBar(box, choice), problem.element, nodes.element), panel.element];
}

/** @param {string} id @param {AbortSignal} signal */
function driftView(id, signal) {
  const problem = problemLine(), content = el('div.stack', {}), ask = targeted('drift', { target: `L@${id}` }, signal);
  const show = whenChanged((/** @type {api.Drift} */ drift) => fill(content,
    el('p.links', {}, aboutParts(badge(drift.status), when(drift.time), drift.job && linkTo('job', drift.job, { node: id }))),
    drift.results ? returnView(drift.results) : inWords(drift) && block(inWords(drift)),
    drift.status === 'unchecked' && el('p.faint', {}, 'No highstate has run on it yet. A test of the highstate checks it.')));
  keepFresh(signal, problem, async () => {
    show((await ask()).nodes[id]);
    return 3000;
  });
  return [problem.element, content];
}
