// The keys that wait for an administrator.

import { actionBar } from './actions.js';
import { get, pathOf } from './api.js';
import { el, refill } from './dom.js';
import { filterBar, searchBox, searched } from './filters.js';
import { textField } from './form.js';
import { keepFresh } from './fresh.js';
import { heading, titleBar } from './layout.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { table } from './table.js';
import { facts } from './values.js';
import { counted, namesIn } from './words.js';

/** @param {Visit} visit */
export function keysScreen({ signal, allowed }) {
  const problem = problemLine(), summary = el('div.summary', { role: 'status' });
  const details = el('div', {}), actions = actionBar(() => wake());
  /** @type {api.Key[] | null} */
  let waiting = null;
  const panel = sidePanel(signal, 'key', id => {
    showKey(id);
    return [details, actions.element];
  });
  const keys = table({
    label: 'Waiting keys', columns: [['Node', 160, 1], ['Claims the roles', 150, 1], ['Claims the cluster', 150, 1], ['Key', 220, 3]], opens: panel,
    key: (/** @type {api.Key} */ key) => key.id, cells: key => [key.id, key.roles.map(role => el('span.tag', {}, role)), key.cluster, el('code', {}, key.key)],
  });

  /** @param {string} id */
  function showKey(id) {
    const key = waiting?.find(key => key.id === id);
    refill(details, key ? claimsOf(key) : waiting && el('p.faint', {}, 'No key waits under this ID.'));
    actions.show(key && allowed.includes('decide_keys') ? [accept(key, panel.close), reject(key, panel.close)] : []);
  }

  function narrow() {
    const fits = searched();
    keys.show(waiting?.filter(key => fits(key.id, key.key, key.cluster, ...key.roles)) ?? [], waiting?.length ? 'No key fits.' : 'No key is waiting.');
  }

  const wake = keepFresh(signal, problem, async () => {
    waiting = await get('keys', { waiting: true }, signal);
    refill(summary, el('strong', {}, counted(waiting?.length ?? 0, 'waiting key')));
    narrow();
    showKey(panel.shown);
    return 2000;
  });
  const about = el('p.about', {}, 'Anyone who can reach the master can ask to join, under any ID. Accept only a key that the node’s own log shows.');
  const filter = filterBar(searchBox('search', 'Find a key', narrow));
  return [el('main', {}, titleBar(heading('Keys'), summary), about, filter, problem.element, keys.element), panel.element];
}

/** @param {api.Key} key */
const claimsOf = key => facts({ key: key.key, 'claims roles': key.roles.join(', ') || 'none', 'claims cluster': key.cluster });

/** @param {api.Key} key @param {() => void} done @returns {import('./actions.js').Action} */
function accept(key, done) {
  return {
    label: 'Accept', look: 'primary', about: key.key, path: pathOf('keys', key.id, 'accept'), done,
    given: ({ roles = '', cluster, env }) => ({ key: key.key, roles: namesIn(roles), cluster, env }),
    question: () => ({
      title: `Accept ${key.id}`,
      content: [
        facts({ key: key.key }),
        textField('Roles', { name: 'roles', value: key.roles.join(', ') }, 'As the node claims them. Roles decide which pillar and secrets it gets.'),
        textField('Cluster', { name: 'cluster', value: key.cluster, required: true }),
        textField('Environment', { name: 'env' }, 'Leave it empty for base.'),
      ],
    }),
  };
}

/** @param {api.Key} key @param {() => void} done @returns {import('./actions.js').Action} */
function reject(key, done) {
  return {
    label: 'Reject', look: 'danger', about: key.key, path: pathOf('keys', key.id, 'reject'), done, given: () => ({ key: key.key }),
    question: () => ({ title: `Reject ${key.id}`, content: [facts({ key: key.key }), el('p', {}, 'The key is kept out, and no longer listed here.')] }),
  };
}
