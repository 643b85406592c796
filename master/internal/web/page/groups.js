// Shows equal changes once, under their nodes.

import { el } from './dom.js';
import { card } from './layout.js';
import { returnView, standing, stateView } from './results.js';
import { badge } from './status.js';
import { block, fold, inParts, shownItems } from './values.js';
import { counted, someOf } from './words.js';

const namedNodes = 12;
const shownCards = 50;

/** Names the few that are left out, where that is shorter. @param {string[]} nodes @param {string[]} all */
function nodesInWords(nodes, all) {
  if (nodes.length <= namedNodes) return nodes.join(', ');
  const named = new Set(nodes), rest = all.filter(node => !named.has(node)), count = counted(nodes.length, 'node');
  if (rest.length === 0) return `all ${count}`;
  return rest.length <= namedNodes ? `${count}, all but ${rest.join(', ')}` : `${count}: ${someOf(nodes, 3)}`;
}

/** Names some nodes, and has a long list of them one click away. @param {string[]} nodes */
export function nodeList(nodes) {
  if (nodes.length <= namedNodes) return el('span', {}, nodes.join(', '));
  return fold(`${counted(nodes.length, 'node')}: ${someOf(nodes, 3)}`, () => block(nodes.join(' ')), false);
}

/** @param {string} words @param {string[]} nodes @param {string[]} all @param {Child=} content */
function nodesCard(words, nodes, all, content) {
  const names = nodes.length > namedNodes && fold(el('span.faint', {}, 'List these nodes'), () => block(nodes.join(' ')), false);
  return card(`${words} ${nodesInWords(nodes, all)}`, content, names);
}

/** @param {api.Group} group */
function groupView(group) {
  if (group.status) return el('div.stack', {}, el('p.part', {}, badge(group.status)), 'comment' in group && block(group.comment), 'return' in group && returnView(group.return));
  return stateView(group.id ?? '', group.function ?? '', group,
    group.unpredictable && 'Its effect cannot be predicted. The test shows only that it would run.',
    group.differs_unseen && 'On other nodes it differs in what is not shown, such as a secret or the content of a new file.');
}

/**
 * @param {api.Group[]} groups those for the same nodes are next to each other
 * @param {string[]} all the nodes
 * @param {string} unchanged what to say of those that are in no group, if anything
 * @returns {Child}
 */
export function groupsView(groups, all, unchanged) {
  const byNodes = [...Map.groupBy(groups, group => group.nodes.join()).values()];
  const changed = new Set(groups.filter(group => group.status || standing(group) !== 'unchanged').flatMap(group => group.nodes));
  const rest = all.filter(node => !changed.has(node));
  /** @param {api.Group[]} alike */
  const cardOf = alike => nodesCard('On', alike[0].nodes, all, inParts(alike, shownItems, 'state', part => part.map(groupView)));
  return [
    inParts(byNodes, shownCards, 'group', part => part.map(cardOf)),
    groups.some(group => JSON.stringify(group).includes('<id>')) && el('p.faint', {}, el('code', {}, '<id>'), ' stands for each node’s own ID.'),
    unchanged && rest.length > 0 && nodesCard(unchanged, rest, all),
  ];
}
