// What an operator can tell a run.

import { pathOf } from './api.js';
import { el } from './dom.js';
import { checkbox, textField } from './form.js';
import { entriesOf } from './json.js';
import { tone } from './status.js';
import { namesIn } from './words.js';

/** @typedef {import('./actions.js').Action} Action */

/** Returns the nodes that stand in a run's way. @param {api.Run} run */
function stuckNodes(run) {
  const stuck = run.steps.flatMap(step => entriesOf(step.nodes)).filter(([, part]) => ['bad', 'held'].includes(tone(part.status)));
  return [...new Set(stuck.map(([id]) => id))].filter(id => !run.skipped?.includes(id));
}

/** @param {api.Run} run */
function skipQuestion(run) {
  return {
    title: `Resume run ${run.run} without some nodes`,
    content: [
      el('p', {}, 'The run leaves these nodes as they are now, and goes on with the others. The next run takes them.'),
      textField('Nodes to skip', { name: 'skip', value: stuckNodes(run).join(', ') }, 'IDs, with commas between them.'),
      checkbox('Also skip the nodes that do not answer', { name: 'skip_unreachable' }),
    ],
  };
}

/** @param {import('./form.js').Values} values */
function skipOrder({ skip = '', skip_unreachable: unreachable }) {
  if (namesIn(skip).length === 0 && !unreachable) throw new Error('Name a node to skip.');
  return { skip: namesIn(skip), skip_unreachable: Boolean(unreachable) };
}

/** @param {api.Run} run @returns {Action} */
function abort(run) {
  const again = run.reason === 'aborting';
  const text = again
    ? 'The run is being aborted, and waits for the jobs that are running. This kills them.'
    : 'No other node starts. The jobs that are running finish, and then the onfail steps run. It cannot be resumed afterwards.';
  return {
    label: again ? 'Kill its jobs' : 'Abort', look: 'danger', path: pathOf('runs', run.run, 'abort'), given: () => ({ kill: again }),
    question: () => ({ title: `Abort run ${run.run}`, content: el('p', {}, text) }),
  };
}

/**
 * @param {api.Run} run
 * @param {string[]} allowed
 * @param {(text: string) => void} tell is given what a resume has to say
 * @returns {(Action | false)[]}
 */
export function ordersFor(run, allowed, tell) {
  const path = pathOf('runs', run.run);
  /** @param {{tree_changes?: string[]}} answer */
  const done = ({ tree_changes: changes }) => tell(changes ? `It goes on with the tree as it is now: ${changes.join(', ')}` : '');
  return [
    allowed.includes('approve') && Boolean(run.gate) && { label: 'Approve', look: 'primary', about: run.gate, path: `${path}/approve`, given: () => ({ gate: run.gate }) },
    allowed.includes('pause') && { label: 'Pause', path: `${path}/pause` },
    allowed.includes('resume') && { label: 'Resume', look: 'primary', about: run.ended, path: `${path}/resume`, done },
    allowed.includes('skip') && { label: 'Skip', about: run.ended, path: `${path}/resume`, done, question: () => skipQuestion(run), given: skipOrder },
    allowed.includes('abort') && abort(run),
  ];
}
