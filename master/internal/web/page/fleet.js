import { here, parameter } from './address.js';
import { el, refill } from './dom.js';
import { choiceBox, filterBar } from './filters.js';
import { asText } from './json.js';
import { heading, titleBar } from './layout.js';
import { nodeBadges, nodeView } from './node.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { tally } from './status.js';
import { table } from './table.js';
import { targetBox } from './targets.js';
import { entitle } from './title.js';
import { counted, number, shortened, when } from './words.js';

/** @type {{name: string, label: string, none: string, keeps: (node: api.Node) => boolean}[]} */
const standings = [
  { name: '', label: 'All nodes', none: 'No node has joined yet.', keeps: () => true },
  { name: 'down', label: 'Down', none: 'No node is down.', keeps: node => !node.connected },
  { name: 'held', label: 'Held', none: 'No node is held.', keeps: node => Boolean(node.hold) },
  { name: 'reboot', label: 'Need a reboot', none: 'No node needs a reboot.', keeps: node => Boolean(node.grains.reboot_required) },
  { name: 'cloned', label: 'Cloned', none: 'No node is cloned.', keeps: node => Boolean(node.clones) },
];

/** @type {import('./table.js').Column[]} */
const usualColumns = [['Node', 160, 2], ['Status', 190, 1], ['Roles', 130, 2], ['Cluster', 100, 1], ['Release', 90, 1], ['System', 140, 1]];
/** @type {import('./table.js').Column[]} */
const holdColumns = [['Node', 160, 1], ['Status', 190, 1], ['Reason', 200, 3], ['Held by', 120, 1], ['Since', 220, 0]];

/** @param {Visit} visit */
export function fleetScreen(visit) {
  const problem = problemLine(), summary = el('div.summary', { role: 'status' }), title = heading('Fleet');
  const panel = sidePanel(visit.signal, 'node', (id, signal) => nodeView(id, { ...visit, signal }));
  /** @type {api.Node[] | null} */
  let matched = null;
  let ofHolds = false;
  const nodes = table({ label: 'Nodes', columns: usualColumns, key: node => node.id, cells, opens: panel });

  /** @param {api.Node} node */
  function cells(node) {
    /** @param {string} name */
    const grain = name => node.grains[name] === null ? '' : shortened(asText(node.grains[name]), 80);
    if (ofHolds) return [node.id, nodeBadges(node), node.hold?.reason, node.hold?.operator, when(node.hold?.since)];
    return [node.id, nodeBadges(node), node.roles.map(role => el('span.tag', {}, role)), node.cluster, grain('release'), `${grain('os')} ${grain('osrelease')}`];
  }

  function narrow() {
    const target = here().name, { keeps, none } = standings.find(({ name }) => name === parameter('show')) ?? standings[0];
    ofHolds = parameter('show') === 'held';
    entitle({ screen: target ? `Fleet: ${target}` : 'Fleet' });
    nodes.setColumns(ofHolds ? holdColumns : usualColumns);
    nodes.show(matched?.filter(keeps) ?? [], matched ? none : 'No node to show.');
    refill(summary, matched && summarise(matched, target));
  }

  const box = targetBox(visit, problem, {
    path: 'nodes', everyNode: '',
    show(answer) {
      matched = answer;
      narrow();
    },
  });
  const choice = choiceBox('show', 'Status', standings.map(({ name, label }) => [name, label]), narrow);
  return [el('main', {}, titleBar(title, summary), filterBar(box, choice), problem.element, nodes.element), panel.element];
}

/** @param {api.Node[]} nodes @param {string} target */
function summarise(nodes, target) {
  const up = nodes.filter(node => node.connected).length, rebooting = nodes.filter(node => node.grains.reboot_required).length;
  return [
    el('strong', {}, counted(nodes.length, target ? 'matching node' : 'node')),
    tally({ up, down: nodes.length - up, held: nodes.filter(node => node.hold).length }),
    rebooting > 0 && el('span.count.held', {}, `${number(rebooting)} to reboot`),
  ];
}
