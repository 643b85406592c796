import { addressOf, parameter } from './address.js';
import { el } from './dom.js';
import { choiceBox, filterBar, searchBox } from './filters.js';
import { heading, titleBar } from './layout.js';
import { paged } from './pages.js';
import { problemLine } from './problem.js';
import { tally } from './status.js';
import { table } from './table.js';
import { callOf, when } from './words.js';

/** @param {api.JobSummary} job */
const key = job => job.job;

/** @param {Visit} visit */
export function jobsScreen({ signal }) {
  const problem = problemLine();
  const jobs = table({
    label: 'Jobs', key, opens: job => addressOf('jobs', job.job, { node: parameter('node') }),
    columns: [['Job', 200, 0], ['Function', 200, 3], ['Target', 130, 2], ['Nodes', 190, 2], ['Operator', 100, 1], ['Started', 220, 0]],
    cells: job => [job.job, callOf(job), job.run ? `run ${job.run}` : job.target, tally(job.counts), job.operator, when(job.started)],
  });
  const { footer, restart } = paged(signal, problem, {
    path: 'jobs', nouns: 'jobs', key, show: jobs.show,
    query: () => ({ search: parameter('search'), node: parameter('node'), failed: parameter('show') === 'failed', running: parameter('show') === 'running' }),
  });
  const search = searchBox('search', 'Search by ID, function, arguments, target, operator or run', restart);
  search.classList.add('wide');
  const status = choiceBox('show', 'Status', [['', 'All jobs'], ['running', 'Running'], ['failed', 'Went wrong']], restart);
  return el('main', {}, titleBar(heading('Jobs')), filterBar(search, searchBox('node', 'Node', restart), status), problem.element, jobs.element, footer);
}
