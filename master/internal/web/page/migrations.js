import { addressOf, parameter } from './address.js';
import { get } from './api.js';
import { el, fill, refill } from './dom.js';
import { choiceBox, filterBar } from './filters.js';
import { keepFresh, never, restartable, whenChanged } from './fresh.js';
import { nodeList } from './groups.js';
import { entriesOf } from './json.js';
import { heading, linkTo, titleBar } from './layout.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { badge, countStatuses, tally } from './status.js';
import { table } from './table.js';
import { facts } from './values.js';

/** @param {api.Migration} migration */
const kindOf = migration => `${migration.one_off ? 'one-off' : 'between releases'}${migration.disruptive ? ', disruptive' : ''}`;

/** @param {api.Migration} migration */
function progressOf({ skipped, nodes }) {
  if (skipped) return badge('skipped');
  return Object.keys(nodes).length > 0 ? tally(countStatuses(Object.values(nodes))) : badge('not due');
}

/** Shows one cluster at a time, since an operator's rules may allow only one. @param {Visit} visit */
export function migrationsScreen({ signal: screen }) {
  const problem = problemLine(), warnings = el('p.notice', {}), filter = filterBar(), details = el('div.stack', {});
  const test = el('a.button', { href: addressOf('test', 'plan', { plan: 'update' }) }, 'Test an update');
  /** @type {api.Migration[]} */
  let all = [];
  const showDetails = whenChanged((/** @type {api.Migration | undefined} */ migration) => fill(details, migration && migrationView(migration)));
  const panel = sidePanel(screen, 'migration', name => {
    showDetails(all.find(migration => migration.name === name));
    return details;
  });
  const migrations = table({
    label: 'Migrations', columns: [['Migration', 160, 1], ['Kind', 160, 1], ['Nodes', 220, 2], ['Description', 140, 3]], opens: panel,
    key: (/** @type {api.Migration} */ migration) => migration.name, cells: migration => [migration.name, kindOf(migration), progressOf(migration), migration.description],
  });

  /** @param {string} cluster @param {AbortSignal} signal */
  function watch(cluster, signal) {
    test.href = addressOf('test', 'plan', { plan: 'update', cluster });
    keepFresh(signal, problem, async () => {
      const answer = await get('migrations', { cluster }, signal);
      all = answer.migrations;
      refill(warnings, answer.warnings.join('\n'));
      migrations.show(all, 'The state tree has no migrations.');
      showDetails(all.find(migration => migration.name === panel.shown));
      return 4000;
    });
  }

  keepFresh(screen, problem, async () => {
    /** @type {api.Node[]} */
    const nodes = await get('nodes', { brief: true }, screen);
    const clusters = [...new Set(nodes.map(node => node.cluster))].sort();
    const restart = restartable(screen, signal => watch(parameter('cluster') || clusters[0], signal));
    fill(filter, clusters.length > 1 && choiceBox('cluster', 'Cluster', clusters.map(name => [name, `Cluster ${name}`]), () => {
      migrations.show([], '');
      restart();
    }));
    return never;
  });
  return [el('main', {}, titleBar(heading('Migrations'), el('div.actions', {}, test)), filter, problem.element, warnings, migrations.element), panel.element];
}

/** @param {api.Migration} migration */
function migrationView(migration) {
  const alike = Map.groupBy(entriesOf(migration.nodes), ([, { status, hooks, run }]) => [status, run, hooks].join());
  return [
    migration.description && el('p', {}, migration.description),
    facts({ kind: kindOf(migration), target: migration.tgt, hooks: migration.hooks.join(', ') }),
    el('h3', {}, 'Nodes'),
    migration.skipped ? el('p.faint', {}, 'The pillar migrations:skip lists it.') : alike.size === 0 && el('p.faint', {}, 'It is due on no node.'),
    [...alike.values()].map(nodes => {
      const { status, hooks, run } = nodes[0][1];
      const standing = el('p.part', {}, badge(status), hooks && el('span.faint', {}, `to run: ${hooks.join(', ')}`), run && linkTo('run', run));
      return el('div', {}, standing, nodeList(nodes.map(([id]) => id)));
    }),
  ];
}
