// What the test of a plan shows, beside the changes of its states.

import { el } from './dom.js';
import { nodeList } from './groups.js';
import { entriesOf } from './json.js';
import { card } from './layout.js';
import { badge } from './status.js';
import { block, facts, fold, inParts, shownItems } from './values.js';
import { counted } from './words.js';

/** @param {NonNullable<api.Review['disruptions']>} disruptions */
export function disruptionsView(disruptions) {
  const byAction = Map.groupBy(disruptions, ({ action, if_needed: ifNeeded }) => `Will ${action}${ifNeeded ? ', if the node turns out to need it' : ''}: `);
  return [...byAction].map(([action, alike]) => {
    return el(`div.notice.${alike[0].deletes ? 'bad' : 'held'}`, {}, el('strong', {}, action), nodeList(alike.map(({ node }) => node)));
  });
}

/** @param {api.Part} part */
const saidOf = part => [...part.changes ?? [], part.comment].filter(Boolean).join('\n');

/** Shows once what a step would do on nodes that differ only in their IDs. @param {api.Step} step */
function partsView(step) {
  const alike = [...Map.groupBy(entriesOf(step.nodes), ([id, part]) => saidOf(part).replaceAll(id, '<id>'))];
  return inParts(alike, shownItems, 'group', some => some.map(([anonymous, nodes]) => {
    const said = nodes.length > 1 ? anonymous : saidOf(nodes[0][1]);
    return el('div', {}, nodeList(nodes.map(([id]) => id)), said && block(said));
  }));
}

/** A step that the test skips, such as an approval, may still be taken by the run. @param {api.Step} step */
function stepView(step) {
  const count = Object.keys(step.nodes).length, name = [el('span.name', {}, step.id), el('span.faint', {}, step.kind)];
  if (count === 0) return el('div.part.plain', {}, name, el('span.faint', {}, `(${[step.status, step.comment].filter(Boolean).join(': ')})`));
  const summary = [step.status !== 'ok' && badge(step.status), name, el('span.faint', {}, counted(count, 'node'))];
  // What states would change is shown below, with its diffs.
  return fold(summary, () => [step.comment && block(step.comment), partsView(step)], step.kind !== 'salt.state' || step.status !== 'ok');
}

/** @param {api.Kubernetes} preview */
function kubernetesView({ versions, addons, unmanaged_pods: pods }) {
  const moves = Map.groupBy(entriesOf(versions), ([, { current, wanted }]) => current === wanted ? `stays at ${current}` : `${current} → ${wanted}`);
  return card('Kubernetes', facts({
    ...Object.fromEntries([...moves].map(([move, nodes]) => [move, nodeList(nodes.map(([id]) => id))])),
    'add-ons': addons.join('\n') || undefined,
    'pods that no controller would bring back': pods.map(({ pod, node }) => `${pod} on ${node}`).join('\n') || undefined,
  }));
}

/** @param {api.Review} review @param {api.Run} test */
export function planView({ disruptions = [], warnings = [] }, test) {
  const [trees] = test.trees ?? [];
  const about = facts({
    cluster: test.cluster, release: test.release, migrations: test.migrations?.join(', '), 'left out': test.skipped && nodeList(test.skipped),
    environment: trees?.env, 'pillar from': trees?.pillar_env === trees?.env ? undefined : trees.pillar_env,
    commits: trees?.commits.map(({ tree, remote, commit }) => `${tree}: ${commit} of ${remote}`).join('\n') || undefined,
  });
  return [
    disruptionsView(disruptions), warnings.map(warning => el('p.notice', {}, `Warning: ${warning}`)),
    test.kubernetes && kubernetesView(test.kubernetes), card('Steps', about, test.steps.map(stepView)),
  ];
}
