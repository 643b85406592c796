// One node of the fleet, and its hold.

import { actionBar } from './actions.js';
import { addressOf } from './address.js';
import { allowedFor, pathOf } from './api.js';
import { el, fill, refill } from './dom.js';
import { textField } from './form.js';
import { keepFresh, whenChanged } from './fresh.js';
import { problemLine } from './problem.js';
import { badge } from './status.js';
import { targeted } from './targets.js';
import { facts } from './values.js';
import { when } from './words.js';

/** @param {api.Node} node */
export function nodeBadges({ connected, grains, clones, hold }) {
  return [badge(connected ? 'up' : 'down'), hold && badge('held'), Boolean(grains.reboot_required) && badge('needs reboot'), clones && badge('cloned')];
}

/** @param {string} id @param {Visit} visit */
export function nodeView(id, { signal, operator }) {
  const problem = problemLine(), badges = el('span', {}), about = el('div.stack', {}), grains = el('div', {}), actions = actionBar(() => wake());
  const ask = targeted('nodes', { target: `L@${id}` }, signal), showGrains = whenChanged((/** @type {api.Node['grains']} */ latest) => fill(grains, facts(latest)));
  const wake = keepFresh(signal, problem, async () => {
    /** @type {[api.Node[], string[]]} */
    const [[node], allowed] = await Promise.all([ask(), allowedFor({ node: id }, signal)]);
    refill(badges, nodeBadges(node));
    refill(about, node.hold && el('p.notice', {}, `Held by ${node.hold.operator} since ${when(node.hold.since)}: ${node.hold.reason}`), facts({
      roles: node.roles.join(', ') || undefined, cluster: node.cluster, environment: node.env, minion: node.version || undefined, joined: when(node.enrolled),
      clones: node.clones?.map(clone => clone.address).join(', '),
    }));
    showGrains(node.grains);
    const release = { label: 'Release', about: node.hold?.since, path: pathOf('nodes', id, 'release') };
    actions.show([allowed.includes('hold') && hold(id), allowed.includes('release') && release]);
    return 2000;
  });
  /** @param {string} section @param {string} label */
  const link = (section, label) => el('a', { href: addressOf(section, '', { node: id }) }, label);
  const links = el('p.links', {}, link('jobs', 'Its jobs'), link('drift', 'Its drift'), operator.admin && link('audit', 'Its audit log'));
  return [problem.element, el('div.title', {}, badges, actions.element), actions.problem, about, links, el('h3', {}, 'Grains'), grains];
}

/** @param {string} id @returns {import('./actions.js').Action} */
function hold(id) {
  return {
    label: 'Hold', path: pathOf('nodes', id, 'hold'), given: values => values,
    question: () => ({
      title: `Hold ${id}`,
      content: [
        el('p', {}, 'No job or run changes a held node until it is released. Tests and reads go on.'),
        textField('Reason', { name: 'reason', required: true, maxLength: 200 }, 'Other operators see this.'),
      ],
    }),
  };
}
