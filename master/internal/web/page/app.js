// Finds out who is signed in, and shows the screen that the address names.

import { addressOf, here, replaceAddress } from './address.js';
import { allowedFor, get, post } from './api.js';
import { auditScreen } from './audit.js';
import { el, fill, focusStart, refill, the } from './dom.js';
import { driftScreen } from './drift.js';
import { fleetScreen } from './fleet.js';
import { keepFresh, successiveSignals } from './fresh.js';
import { jobScreen } from './job.js';
import { jobsScreen } from './jobs.js';
import { keysScreen } from './keys.js';
import { heading, navigationLink } from './layout.js';
import { migrationsScreen } from './migrations.js';
import { newTestScreen } from './new-test.js';
import { enterPlace, savePlace } from './place.js';
import { problemLine } from './problem.js';
import { reviewScreen } from './review.js';
import { reviewsScreen } from './reviews.js';
import { runScreen } from './run.js';
import { runsScreen } from './runs.js';
import { sessionsScreen } from './sessions.js';
import { signInScreen } from './sign-in.js';
import { entitle } from './title.js';

/** @typedef {Pick<Visit, 'operator' | 'allowed'>} Account */
/** @typedef {(visit: Visit) => Child} Screen */

/** Those with a label are in the header. @type {{name: string, label?: string, list: Screen, one?: Screen, offered?: (account: Account) => boolean}[]} */
const sections = [
  { name: 'fleet', label: 'Fleet', list: fleetScreen },
  { name: 'drift', label: 'Drift', list: driftScreen },
  { name: 'reviews', label: 'Reviews', list: reviewsScreen, one: reviewScreen },
  { name: 'runs', label: 'Runs', list: runsScreen, one: runScreen },
  { name: 'jobs', label: 'Jobs', list: jobsScreen, one: jobScreen },
  { name: 'migrations', label: 'Migrations', list: migrationsScreen, offered: ({ allowed }) => allowed.includes('list_migrations') },
  { name: 'keys', label: 'Keys', list: keysScreen, offered: ({ operator }) => operator.admin },
  { name: 'audit', label: 'Audit', list: auditScreen, offered: ({ operator }) => operator.admin },
  { name: 'test', list: newTestScreen },
  { name: 'sessions', list: sessionsScreen },
];

const tokenPrefix = '#token=';
const nextSession = successiveSignals(), nextScreen = successiveSignals();

/** @type {Account | null} */
let account = null;

/** @param {(signal: AbortSignal) => Child} make */
function mount(make) {
  savePlace();
  enterPlace(account !== null);
  entitle({ panel: '', screen: '' });
  showHeader();
  fill(the('#screen'), make(nextScreen()));
  focusStart();
  the('#screen [autofocus]')?.focus();
}

function showHeader() {
  const signedIn = account, current = here().section;
  const open = sections.filter(({ offered }) => signedIn && offered?.(signedIn) !== false);
  refill(the('#sections'), open.map(({ name, label }) => label && navigationLink(addressOf(name), label, name === current)));
  refill(the('#account'), signedIn && [
    el('a', { id: 'operator', href: addressOf('sessions'), title: 'Sessions and tokens' }, signedIn.operator.name),
    el('button.quiet', { onclick: signOut }, 'Sign out'),
  ]);
}

/** @param {string} title @param {string} text */
const notice = (title, text) => el('main', {}, heading(title), el('p', {}, text));

/** @param {Account} signedIn */
function route(signedIn) {
  const { section, name } = here(), known = sections.find(known => known.name === section);
  mount(signal => {
    if (!known) return notice('No such screen', 'Check the address, or choose a section above.');
    if (known.offered?.(signedIn) === false) return notice(known.label ?? '', `The rules of ${signedIn.operator.name} do not allow this screen.`);
    return (name && known.one || known.list)({ signal, name, ...signedIn });
  });
}

/** Keeps the account fresh, since rules change, and another tab may sign in as someone else. */
function start() {
  const signal = nextSession(), problem = problemLine();
  // A token must not stay in the tab's history.
  let token = location.hash.startsWith(tokenPrefix) && location.hash.slice(tokenPrefix.length);
  if (token !== false) replaceAddress(addressOf('fleet'));
  account = null;
  mount(() => el('main', {}, problem.element));
  keepFresh(signal, problem, async () => {
    if (token) await post('signin', { token });
    token = false;
    const operator = await get('operator', {}, signal), allowed = await allowedFor({}, signal), before = account;
    account = { operator, allowed };
    if (operator.name === before?.operator.name) showHeader();
    else route(account);
    return 5000;
  });
}

/** @param {string} why */
function askToSignIn(why) {
  nextSession();
  account = null;
  // To have no session yet is no error.
  mount(signal => signInScreen(signal, why.startsWith('there is no token') ? '' : why, start));
}

async function signOut() {
  try {
    await post('signout', {});
    askToSignIn('');
  } catch (error) {
    mount(() => notice('You are still signed in', error instanceof Error ? error.message : ''));
  }
}

addEventListener('signed-out', event => askToSignIn(/** @type {CustomEvent<string>} */ (event).detail));
addEventListener('hashchange', () => account && !location.hash.startsWith(tokenPrefix) ? route(account) : start());
addEventListener('pagehide', savePlace);
start();
