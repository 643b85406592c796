// The sessions and tokens that stand for operators.

import { actionBar } from './actions.js';
import { get, pathOf } from './api.js';
import { el, refill } from './dom.js';
import { filterBar, searchBox, searched } from './filters.js';
import { keepFresh } from './fresh.js';
import { heading, titleBar } from './layout.js';
import { sidePanel } from './panel.js';
import { problemLine } from './problem.js';
import { table } from './table.js';
import { facts } from './values.js';
import { when } from './words.js';

/** @param {Visit} visit */
export function sessionsScreen({ signal, operator }) {
  const problem = problemLine(), details = el('div', {}), actions = actionBar(() => wake());
  /** @type {api.Session[] | null} */
  let all = null;
  const panel = sidePanel(signal, 'session', id => {
    showSession(id);
    return [details, actions.element];
  }, id => `Session ${id}`);
  const sessions = table({
    label: 'Sessions', opens: panel, key: (/** @type {api.Session} */ session) => session.id,
    columns: [['Session', 140, 0], ['Operator', 140, 2], ['Kind', 150, 1], ['From', 120, 1], ['Began', 220, 0], ['Ends', 220, 0]],
    cells: session => [session.id, session.operator, `${session.kind}${session.current ? ' (this one)' : ''}`, session.address, when(session.created), when(session.expires)],
  });

  /** @param {string} id */
  function showSession(id) {
    const session = all?.find(session => session.id === id);
    const mayWithdraw = session?.operator === operator.name || operator.admin && !operator.needs_review;
    refill(details, session ? factsOf(session) : all && el('p.faint', {}, 'It has ended.'));
    actions.show([session && mayWithdraw && withdraw(session, panel.close)]);
  }

  function narrow() {
    const fits = searched();
    sessions.show(all?.filter(session => fits(session.id, session.operator, session.kind, session.address)) ?? [], 'No session fits.');
  }

  const wake = keepFresh(signal, problem, async () => {
    all = await get('sessions', {}, signal);
    narrow();
    showSession(panel.shown);
    return 3000;
  });
  const filter = filterBar(searchBox('search', 'Search sessions', narrow));
  return [el('main', {}, titleBar(heading('Sessions and tokens')), filter, problem.element, sessions.element), panel.element];
}

/** @param {api.Session} session */
function factsOf({ operator, kind, address, created, expires, parent }) {
  return facts({ operator, kind, from: address, began: when(created), ends: when(expires), 'made with': parent });
}

/** @param {api.Session} session @param {() => void} done @returns {import('./actions.js').Action} */
function withdraw(session, done) {
  return {
    label: 'Withdraw', look: 'danger', about: session.id, path: pathOf('sessions', session.id, 'withdraw'), done,
    question: () => ({
      title: `Withdraw ${session.id} of ${session.operator}`,
      content: el('p', {}, 'It stops working at once, and so do the sessions that were made with it.', session.current && ' You will be signed out.'),
    }),
  };
}
