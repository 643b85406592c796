// One review: what it would change, and its approval and applying.

import { actionBar } from './actions.js';
import { addressOf, go } from './address.js';
import { allowedFor, get, pathOf } from './api.js';
import { el, fill, refill } from './dom.js';
import { checkbox, textField } from './form.js';
import { keepFresh, never } from './fresh.js';
import { groupsView } from './groups.js';
import { aboutParts, card, heading, linkTo, titleBar } from './layout.js';
import { scrollRestorer } from './place.js';
import { disruptionsView, planView } from './plan.js';
import { problemLine } from './problem.js';
import { subjectOf } from './reviews.js';
import { badge } from './status.js';
import { entitle } from './title.js';
import { block } from './values.js';
import { counted, shortened, when } from './words.js';

/** @param {api.ReviewSummary} review */
const kindOf = review => review.plan ? 'run' : 'job';

/** @param {Visit} visit */
export function reviewScreen({ signal, name: id, operator }) {
  const path = pathOf('reviews', id), problem = problemLine(), actions = actionBar(() => wake()), restoreScroll = scrollRestorer();
  const title = heading(`Review ${id}`), status = el('span', {}), about = el('p.about', {}), next = el('p.notice', { role: 'status' }), content = el('div.stack', {});
  // What a finished test has shown does not change, and is costly to group, so it is asked for once.
  /** @type {api.Review | undefined} */
  let tested;
  const wake = keepFresh(signal, problem, async () => {
    /** @type {api.ReviewSummary} */
    const review = await get(path, { brief: true }, signal);
    const allowed = await allowedFor({ review: id }, signal);
    if (!tested && review.status !== 'testing') {
      tested = /** @type {api.Review} */ (await get(path, {}, signal));
      fill(content, changesOf(tested));
    }
    entitle({ screen: `${shortened(subjectOf(review), 60)} · Review ${review.review}` });
    refill(title, shortened(subjectOf(review), 500));
    refill(status, badge(review.status));
    refill(about, aboutParts(`Review ${review.review}`, counted(review.node_count, 'node'), `Tested by ${review.operator}`, when(review.started),
      el('a', { href: addressOf(`${kindOf(review)}s`, review.review) }, 'The test, node by node')));
    refill(next, nextStep(review, operator, allowed));
    next.className = `notice ${{ failed: 'bad', approved: 'good', applied: 'good' }[review.status] ?? 'busy'}`;
    const approve = { label: 'Approve', look: /** @type {const} */ ('primary'), path: `${path}/approve` };
    actions.show(tested ? [allowed.includes('approve') && approve, allowed.includes('apply') && apply(tested, !allowed.includes('approve'))] : [], review.status);
    restoreScroll();
    if (review.status === 'applied') return never;
    return tested ? 1500 : 500;
  });
  return el('main', {}, titleBar(title, status, actions.element), about, next, actions.problem, problem.element, content);
}

/** @param {api.ReviewSummary} review @param {api.Operator} operator @param {string[]} allowed @returns {Child} */
function nextStep(review, operator, allowed) {
  const approvals = review.approved_by.length > 0 ? `Approved by ${review.approved_by.join(' and ')}. ` : '';
  if (review.status === 'testing') return 'The test is running. It changes nothing.';
  if (review.status === 'failed') return `It cannot be applied: ${review.reason ?? 'its test has failed'}. Test again.`;
  if (review.status === 'expired') return 'It has expired, since its test is over a day old. Test again.';
  if (review.applied) return [`${approvals}Applied by ${review.applied_by}: `, linkTo(kindOf(review), review.applied)];
  if (!approvals && operator.needs_review && !allowed.includes('apply')) {
    return `It needs the approval of ${review.operator === operator.name ? 'another operator. Send them this page’s address' : 'an operator other than its author'}.`;
  }
  return `${approvals || 'Nobody has approved it yet. '}It can be applied once, until ${when(review.expires)}.`;
}

/** @param {api.Review} review */
function changesOf(review) {
  const kept = review.nodes.length > 0 || review.run;
  return [
    review.overrides && card('Pillar that the test was given', block(review.overrides.join('\n'))),
    review.run && planView(review, review.run),
    kept ? groupsView(review.groups, review.nodes, review.run ? '' : 'Nothing would change on') : el('p.faint', {}, 'The master keeps no results of its test.'),
  ];
}

/** @param {api.Review} review @param {boolean} primary @returns {import('./actions.js').Action} */
function apply(review, primary) {
  const kind = kindOf(review);
  return {
    label: 'Apply', look: primary ? 'primary' : undefined, path: pathOf('reviews', review.review, 'apply'),
    given: values => kind === 'job' ? values : { skip_unreachable: 'skip_unreachable' in values, confirm: 'confirm' in values },
    done: started => go(addressOf(`${kind}s`, started[kind])),
    question: () => ({ title: `Apply review ${review.review} to ${counted(review.node_count, 'node')}`, content: kind === 'job' ? jobOptions() : runOptions(review) }),
  };
}

function jobOptions() {
  return [
    el('p', {}, 'Each node tests again first, and changes nothing if it would now do more than the review shows.'),
    textField('Nodes at a time', { name: 'batch' }, 'A number or a percentage. Leave it empty to go as the test did.'),
    textField('Failures to allow', { name: 'max_failures' }, 'Before the rest of the batches are skipped.'),
    textField('Undo unless the node reconnects within', { name: 'confirm' }, 'Such as 60s, for a change that could cut a node off.'),
  ];
}

/** @param {api.Review} review */
function runOptions({ disruptions = [] }) {
  return [
    el('p', {}, 'The run uses the review’s tree, pillar and nodes. Each node tests again before it is changed.'),
    disruptionsView(disruptions),
    checkbox('Go on without the nodes that do not answer', { name: 'skip_unreachable' }),
    disruptions.some(disruption => disruption.deletes) && checkbox('Delete what is listed above. This cannot be undone.', { name: 'confirm', required: true }),
  ];
}
