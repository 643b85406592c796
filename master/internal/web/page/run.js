import { actionBar } from './actions.js';
import { allowedFor, follow, get, pathOf, Refusal, sleep } from './api.js';
import { el, refill } from './dom.js';
import { keepFresh, never } from './fresh.js';
import { aboutParts, heading, linkTo, titleBar } from './layout.js';
import { ordersFor } from './orders.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { progressView } from './progress.js';
import { durationOf } from './runs.js';
import { badge } from './status.js';
import { timeline } from './timeline.js';
import { entitle } from './title.js';
import { turnView } from './turn.js';
import { planOf, someOf, when } from './words.js';

/** What the last answer and the stream have told of a run. @typedef {{id: string, run?: api.Run, lines: api.RunLine[], linesByNode: Map<string, api.RunLine[]>}} Known */

// In place of a node, the panel is then about the whole run.
const everyNode = '*';

/** One that has failed may yet be resumed. @param {string=} status */
const isOverForGood = status => status === 'succeeded' || status === 'aborted';

/** @param {Visit} visit */
export function runScreen({ signal, name: id }) {
  const problem = problemLine(), actions = actionBar(() => wake());
  const title = heading(`Run ${id}`), status = el('span', { role: 'status' }), about = el('p.about', {}), reason = el('p.notice.reason', {}), note = el('p.notice.busy', {});
  /** @type {Known} */
  const known = { id, lines: [], linesByNode: new Map() };
  const panel = sidePanel(signal, 'node', (node, opened) => node === everyNode ? progressView(known, opened) : turnView(known, node, opened),
    node => node === everyNode ? 'Steps and progress' : node);
  const chart = timeline(known, panel, el('button', { onclick: () => panel.open(everyNode) }, 'Progress'));

  /** @param {api.Run} run */
  function showAbout(run) {
    const review = run.review ?? run.reviewed;
    refill(about, aboutParts(`Run ${run.run}`, `Cluster ${run.cluster}`, run.limit && `Limited to ${run.limit}`, `By ${run.operator}`, when(run.started), durationOf(run),
      run.skipped && `Without ${someOf(run.skipped, 5)}`, review && linkTo('review', review)));
  }

  const wake = keepFresh(signal, problem, async () => {
    /** @type {api.Run} */
    const run = await get(pathOf('runs', id), {}, signal);
    const allowed = await allowedFor({ run: id }, signal);
    known.run = run;
    entitle({ screen: `${planOf(run)}: ${run.status} · Run ${run.run}` });
    refill(title, planOf(run));
    refill(status, badge(run.status));
    showAbout(run);
    refill(reason, run.reason);
    reason.classList.toggle('bad', Boolean(run.ended));
    if (run.ended) refill(note);
    actions.show(ordersFor(run, allowed, text => refill(note, text)), run.status);
    chart.show(run);
    return isOverForGood(run.status) ? never : 3000;
  });
  // Time passes without news.
  keepFresh(signal, problemLine(), async () => {
    if (known.run && !known.run.ended) {
      showAbout(known.run);
      chart.advance();
    }
    return 500;
  });
  followLines(known, signal, wake);
  return [el('main', {}, titleBar(title, status, actions.element), about, reason, note, actions.problem, problem.element, chart.elements), panel.element];
}

/**
 * Collects a run's lines of progress until it is over for good.
 * @param {Known} known
 * @param {AbortSignal} signal
 * @param {() => void} changed
 */
async function followLines(known, signal, changed) {
  let last = '0', told = '', status = '';
  /** @param {{id: string, event?: string, data: api.RunLine & api.RunSummary}} sent */
  function take({ id, event, data }) {
    last = id;
    if (event === 'run') {
      status = data.status;
      if (told !== last + status) changed();
      told = last + status;
      return;
    }
    known.lines.push(data);
    if (!data.node) return;
    if (!known.linesByNode.has(data.node)) known.linesByNode.set(data.node, []);
    known.linesByNode.get(data.node)?.push(data);
  }
  while (!signal.aborted) {
    try {
      await follow(pathOf('runs', known.id, 'events'), last, signal, take);
      if (isOverForGood(status)) return;
    } catch (error) {
      // The request for the run itself fails too, and says why.
      if (error instanceof Refusal) return;
    }
    await sleep(1500);
  }
}
