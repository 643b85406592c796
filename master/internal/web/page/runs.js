import { addressOf, parameter } from './address.js';
import { get, now } from './api.js';
import { el, refill } from './dom.js';
import { choiceBox, filterBar, searchBox, searched } from './filters.js';
import { keepFresh } from './fresh.js';
import { heading, titleBar } from './layout.js';
import { problemLine } from './problem.js';
import { badge } from './status.js';
import { table } from './table.js';
import { counted, planOf, took, when } from './words.js';

// More than the master keeps, which is few enough to fetch whole.
const everyRun = 1_000_000;

/** @param {api.RunSummary} run */
export const durationOf = run => took((run.ended ? Date.parse(run.ended) : now()) - Date.parse(run.started));

/** @param {Visit} visit */
export function runsScreen({ signal, allowed }) {
  const problem = problemLine(), footer = el('p.footer', {});
  /** @type {api.RunSummary[]} */
  let all = [];
  const runs = table({
    label: 'Runs', key: (/** @type {api.RunSummary} */ run) => run.run, opens: run => addressOf('runs', run.run),
    columns: [['Run', 110, 0], ['Plan', 160, 2], ['Status', 130, 1], ['Cluster', 100, 1], ['Operator', 100, 1], ['Started', 220, 0], ['Took', 130, 0]],
    cells: run => [run.run, planOf(run), badge(run.status), run.cluster, run.operator, when(run.started), durationOf(run)],
  });

  function narrow() {
    const fits = searched(), wanted = parameter('show');
    const kept = all.filter(run => (!wanted || run.status === wanted) && fits(run.run, planOf(run), run.cluster, run.operator));
    runs.show(kept, all.length > 0 ? 'No run fits.' : 'No run has been started yet.');
  }

  keepFresh(signal, problem, async () => {
    all = await get('runs', { last: everyRun }, signal);
    refill(footer, all.length > 0 && `The master keeps ${counted(all.length, 'run')}.`);
    narrow();
    return 2000;
  });
  /** @type {[string, string][]} */
  const choices = [['', 'All runs'], ['running', 'Running'], ['paused', 'Paused'], ['failed', 'Failed'], ['succeeded', 'Succeeded'], ['aborted', 'Aborted']];
  const filter = filterBar(searchBox('search', 'Search runs', narrow), choiceBox('show', 'Status', choices, narrow));
  const test = allowed.includes('test_plan') && el('a.button', { href: addressOf('test', 'plan') }, 'Test a plan');
  return el('main', {}, titleBar(heading('Runs'), el('div.actions', {}, test)), filter, problem.element, runs.element, footer);
}
