import { actionBar } from './actions.js';
import { addressOf, parameter } from './address.js';
import { allowedFor, get, pathOf } from './api.js';
import { arrange, el, fill, refill } from './dom.js';
import { filteredNodes, nodeFilter } from './filters.js';
import { keepFresh, whenChanged } from './fresh.js';
import { groupsView } from './groups.js';
import { entriesOf } from './json.js';
import { aboutParts, heading, linkTo, navigationLink, titleBar } from './layout.js';
import { isOpen, liveOutcome, nextLook } from './outcome.js';
import { sidePanel } from './panel.js';
import { scrollRestorer } from './place.js';
import { problemLine } from './problem.js';
import { badge, countStatuses, tally, tone } from './status.js';
import { table } from './table.js';
import { entitle } from './title.js';
import { testUndo, undoAfter, undoOf } from './undo.js';
import { callOf, shortened, when } from './words.js';

/** @typedef {api.Outcome & {id: string, tone: string}} Row */

/** @param {api.Job} job */
function titleOf(job) {
  const undo = undoOf(job);
  if (!undo) return callOf(job);
  return undo.test ? `Test of undoing job ${undo.job}` : `Undo of job ${undo.job}`;
}

/** Only states have changes to group. Those are what an undo is read for. @param {api.Job} job */
function showsChanges(job) {
  const view = parameter('view') || (undoOf(job) && !parameter('node') ? 'changes' : 'nodes');
  return job.function.startsWith('state.') && view === 'changes';
}

/** @param {Row} row */
function cells({ id, status, late, comment, reason }) {
  return [id, [badge(status), late && [el('span.faint', {}, 'later '), badge(late.status)]], shortened(late?.reason ?? reason ?? comment ?? '', 300)];
}

/** @param {Visit} visit */
export function jobScreen({ signal, name: id }) {
  const problem = problemLine(), title = heading(`Job ${id}`), summary = el('div.summary', { role: 'status' }), about = el('p.about', {});
  const tabs = el('nav.tabs', { ariaLabel: 'Views' }), view = el('div.view', {}), changes = el('div.stack', {}), actions = actionBar(() => wake());
  const panel = sidePanel(signal, 'node', (node, opened) => liveOutcome(id, node, opened, true)), restoreScroll = scrollRestorer();
  const nodes = table({ label: 'Nodes', columns: [['Node', 160, 1], ['Status', 220, 0], ['Comment', 200, 3]], key: row => row.id, cells, opens: panel });
  /** @type {Row[]} */
  let all = [];
  /** @type {boolean | undefined} */
  let grouped;
  const narrow = () => nodes.show(filteredNodes(all), 'No node fits.'), filter = nodeFilter(narrow);
  const showChanges = whenChanged((/** @type {api.Job} */ job) => {
    const done = all.filter(row => !isOpen(row)).map(row => row.id), tests = job.review || undoOf(job)?.test;
    fill(changes, groupsView(job.groups ?? [], done, tests ? 'Nothing would change on' : 'Nothing changed on'));
  });

  /** @param {api.Job} job */
  function show(job) {
    const undone = undoOf(job)?.job, review = job.review ?? job.reviewed;
    all = entriesOf(job.nodes).map(([id, outcome]) => ({ id, tone: tone(outcome.status), ...outcome }));
    entitle({ screen: `${shortened(titleOf(job), 60)} · Job ${job.job}` });
    refill(title, titleOf(job));
    refill(summary, tally(countStatuses(all)));
    refill(about, aboutParts(`Job ${job.job}`, job.run ? linkTo('run', job.run) : job.target && `On ${shortened(job.target, 200)}`, job.operator && `By ${job.operator}`,
      when(job.started), review && linkTo('review', review), undone && linkTo('job', undone)));
    refill(tabs, job.function.startsWith('state.') && [
      navigationLink(addressOf('jobs', id, { view: 'nodes' }), 'Nodes', !grouped), navigationLink(addressOf('jobs', id, { view: 'changes' }), 'Changes', Boolean(grouped)),
    ]);
    arrange(view, grouped ? [changes] : [filter, nodes.element]);
    if (grouped) showChanges(job);
    else narrow();
    restoreScroll();
  }

  const wake = keepFresh(signal, problem, async () => {
    /** @returns {Promise<api.Job>} */
    const ask = () => get(pathOf('jobs', id), { brief: true, groups: grouped }, signal);
    let job = await ask();
    grouped ??= showsChanges(job);
    if (grouped && !job.groups) job = await ask();
    // These are asked second, so that a job which is over has all that it will ever have.
    const allowed = await allowedFor({ job: id }, signal), undo = await undoAfter(job, signal);
    show(job);
    actions.show([allowed.includes('kill') && stop(job), allowed.includes('undo') && testUndo(job), undo]);
    return nextLook(all);
  });
  return [el('main', {}, titleBar(title, summary, actions.element), about, actions.problem, problem.element, tabs, view), panel.element];
}

/** @param {api.Job} job @returns {import('./actions.js').Action} */
function stop(job) {
  return {
    label: 'Stop', look: 'danger', path: pathOf('jobs', job.job, 'kill'),
    question: () => ({ title: `Stop job ${job.job}`, content: el('p', {}, 'It starts on no other node, and is killed where it runs. What it has changed stays.') }),
  };
}
