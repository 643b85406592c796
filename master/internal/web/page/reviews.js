import { addressOf, addressWith, parameter, replaceAddress } from './address.js';
import { get } from './api.js';
import { el, refill } from './dom.js';
import { choiceBox, filterBar, searchBox, searched } from './filters.js';
import { keepFresh } from './fresh.js';
import { heading, titleBar } from './layout.js';
import { newTestLink } from './new-test.js';
import { problemLine } from './problem.js';
import { badge } from './status.js';
import { table } from './table.js';
import { callOf, number, planOf, when } from './words.js';

const pageSize = 200;

/** Says what a review would do, which is its test's call without the test. @param {api.ReviewSummary} review */
export function subjectOf(review) {
  const call = review.plan ? `Plan ${planOf(review)}` : callOf(review).replace(/ test=True\b/, '');
  return review.target ? `${call} on ${review.target}` : call;
}

/** @param {Visit} visit */
export function reviewsScreen({ signal, allowed }) {
  const problem = problemLine(), footer = el('p.footer', {});
  /** @type {api.ReviewSummary[]} */
  let all = [];
  const reviews = table({
    label: 'Reviews', key: (/** @type {api.ReviewSummary} */ review) => review.review, opens: review => addressOf('reviews', review.review),
    columns: [['Review', 140, 0], ['Change', 200, 4], ['Status', 110, 0], ['Nodes', 80, 0], ['Tested by', 110, 1], ['Approved by', 120, 1], ['Tested', 220, 0]],
    cells: review => [review.review, subjectOf(review), badge(review.status), number(review.node_count), review.operator, review.approved_by.join(', '), when(review.started)],
  });
  const limit = () => Number.parseInt(parameter('last'), 10) || pageSize;

  function narrow() {
    const fits = searched(), wanted = parameter('show');
    const kept = all.filter(review => (!wanted || review.status === wanted) && fits(review.review, subjectOf(review), review.operator, ...review.approved_by));
    reviews.show(kept, all.length > 0 ? 'No review fits.' : 'No review yet. A test of states or of a plan makes one.');
  }

  function showMore() {
    replaceAddress(addressWith({ last: 2 * limit() }));
    wake();
  }

  const wake = keepFresh(signal, problem, async () => {
    const last = limit(), found = await get('reviews', { last: last + 1 }, signal);
    all = found.slice(0, last);
    refill(footer, found.length > last && [el('span', {}, `Only the latest ${number(last)} are listed and searched.`), el('button.small', { onclick: showMore }, 'Show more')]);
    narrow();
    return 2000;
  });
  /** @type {[string, string][]} */
  const choices = [['', 'All reviews'], ['open', 'Open'], ['approved', 'Approved'], ['applied', 'Applied'], ['failed', 'Failed'], ['expired', 'Expired']];
  const filter = filterBar(searchBox('search', 'Search reviews', narrow), choiceBox('show', 'Status', choices, narrow));
  return el('main', {}, titleBar(heading('Reviews'), el('div.actions', {}, newTestLink(allowed))), filter, problem.element, reviews.element, footer);
}
