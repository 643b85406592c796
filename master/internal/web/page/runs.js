import { follow, get, keepFresh, now, post, Refusal, sleep } from './api.js';
import { badge, el, fill, problemLine, sidePanel, took, when } from './dom.js';
import { cell, table } from './table.js';
import { timeline } from './timeline.js';
import { showTurn } from './turn.js';

/** @param {any} run */
const planOf = run => [run.plan.replace(/^orch\./, ''), run.release && `to ${run.release}`, run.test && '(test)'].filter(Boolean).join(' ');

/** @param {any} run */
const durationOf = run => took((run.ended ? Date.parse(run.ended) : now()) - Date.parse(run.started));

/** @param {AbortSignal} signal */
export function runsScreen(signal) {
  const problem = problemLine();
  const runs = table({
    key: run => run.run, pick: run => { location.hash = `#/runs/${run.run}`; }, empty: 'No run has been started yet.',
    cells: run => [el('div.name', {}, run.run), ...[planOf(run), badge(run.status), run.cluster, run.operator, when(run.started), durationOf(run)].map(shown => cell(shown))],
  });
  runs.columns([['Run', 100, 0], ['Plan', 160, 2], ['Status', 130, 1], ['Cluster', 100, 1], ['Operator', 100, 1], ['Started', 210, 0], ['Took', 120, 0]]);
  keepFresh(signal, 2000, problem.show, async () => runs.show(await get('runs', { last: 500 }, signal)));
  return el('main', {}, el('div.title', {}, el('h1', {}, 'Runs')), problem.element, runs.element);
}

/** @param {AbortSignal} signal @param {string} id */
export function runScreen(signal, id) {
  const path = `runs/${encodeURIComponent(id)}`;
  const problem = problemLine(), lost = problemLine(), panel = sidePanel();
  const heading = el('h1', {}), status = el('span', { role: 'status' }), about = el('p.about', {}), elapsed = el('span', {}), reason = el('p.reason', {});
  // What the stream and the last answer have told. `behind` is set when there is a newer answer to ask for.
  const known = { run: null, linesByNode: new Map(), behind: true };
  const chart = timeline(known, node => showTurn(known, node, panel.open(node, signal)));
  const orders = orderButtons(path, () => { known.behind = true; });

  function show() {
    const { run } = known;
    fill(heading, planOf(run));
    fill(status, badge(run.status));
    fill(about, [`Run ${run.run}`, `Cluster ${run.cluster}`, run.limit && `Limited to ${run.limit}`, `By ${run.operator}`, when(run.started)]
      .filter(Boolean).map(fact => el('span', {}, fact)), fill(elapsed, durationOf(run)));
    fill(reason, run.reason).classList.toggle('bad', Boolean(run.ended));
    orders.show(run);
    chart.show();
  }

  keepFresh(signal, 250, problem.show, async () => {
    if (known.behind) {
      known.behind = false;
      known.run = await get(path, {}, signal).catch(error => { known.behind = true; throw error; });
      show();
    } else if (!known.run.ended) {
      fill(elapsed, durationOf(known.run));
      chart.advance();
    }
  });
  followLines(path, known, signal, lost.show);
  return [
    el('main', {}, el('div.title', {}, heading, status, orders.buttons), about, reason, orders.answer, problem.element, lost.element, chart.elements),
    panel.element,
  ];
}

/**
 * Collects a run's lines of progress until it is over for good. One that has failed may yet be resumed.
 * @param {string} path
 * @param {{linesByNode: Map<string, any[]>, behind: boolean}} known
 * @param {AbortSignal} signal
 * @param {(error?: Error) => void} report
 */
async function followLines(path, known, signal, report) {
  let last = '0', told = '', status = '';
  const take = ({ id, event, data }) => {
    last = id;
    if (event === 'run') {
      report();
      status = data.status;
      known.behind ||= status === 'running' || told !== last + status;
      told = last + status;
    } else if (data.node) {
      if (!known.linesByNode.has(data.node)) known.linesByNode.set(data.node, []);
      known.linesByNode.get(data.node).push({ ...data, ms: Date.parse(data.time) });
    }
  };
  while (!signal.aborted) {
    try {
      await follow(`${path}/events`, last, signal, take);
      if (status === 'succeeded' || status === 'aborted') return;
    } catch (error) {
      // The request for the run itself is refused too, and says why.
      if (error instanceof Refusal) return;
      report(new Error('The master has gone away; what is shown may be out of date.'));
    }
    await sleep(1500);
  }
}

/** @param {string} path @param {() => void} given */
function orderButtons(path, given) {
  const answer = el('p.answer', { role: 'status' });
  let gate;
  const button = (order, label) => el(order === 'pause' ? 'button' : 'button.primary', {
    hidden: true, name: order,
    async onclick(event) {
      // The second click of two would approve what comes next, unread.
      if (event.detail > 1) return;
      buttons.disabled = true;
      const said = await post(`${path}/${order}`, order === 'approve' ? { gate } : {})
        .then(({ tree_changes: changes }) => changes && `The tree differs: ${changes.join(', ')}`, error => error.message);
      fill(answer, said);
      buttons.disabled = false;
      given();
    },
  }, label);
  const buttons = el('fieldset.orders', {}, button('pause', 'Pause'), button('resume', 'Resume'), button('approve', 'Approve'));
  /** Only those who may direct a run are told its next command. @param {{next?: string, gate?: string}} run */
  function show({ next, gate: shown }) {
    gate = shown;
    const order = next?.match(/^orchctl runs (\w+)/)?.[1];
    for (const choice of buttons.children) choice.hidden = choice.name !== (order === 'watch' ? 'pause' : order);
  }
  return { buttons, answer, show };
}
