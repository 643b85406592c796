import { get, hasToken, setToken } from './api.js';
import { el, fill } from './dom.js';
import { fleetScreen } from './fleet.js';
import { jobScreen, jobsScreen } from './jobs.js';
import { runScreen, runsScreen } from './runs.js';

const screen = document.getElementById('screen'), operator = document.getElementById('operator'), signOut = document.getElementById('sign-out');
let shown = new AbortController();

/** Shows what the address names: #/fleet/TARGET, #/runs/ID or #/jobs/ID, each also without its last part. @param {string=} whySignedOut */
function route(whySignedOut) {
  if (location.hash.startsWith('#token=')) {
    setToken(location.hash.slice('#token='.length));
    history.replaceState(null, '', '#/fleet');
  }
  shown.abort();
  shown = new AbortController();
  const [, section = 'fleet', rest = ''] = location.hash.match(/^#\/(fleet|runs|jobs)\/?(.*)/) ?? [];
  const name = new URLSearchParams(`name=${rest}`).get('name');
  for (const link of document.querySelectorAll('nav a')) link.ariaCurrent = hasToken() && link.hash === `#/${section}` ? 'page' : null;
  signOut.hidden = !hasToken();
  if (!hasToken()) {
    fill(operator);
    fill(screen, signInScreen(whySignedOut));
    return;
  }
  // The screen reports a master that does not answer.
  get('operator', {}, shown.signal).then(({ name }) => fill(operator, name), () => {});
  const screens = { fleet: fleetScreen, runs: name ? runScreen : runsScreen, jobs: name ? jobScreen : jobsScreen };
  fill(screen, screens[section](shown.signal, name));
  screen.querySelector('[autofocus]')?.focus();
}

/** @param {string=} why */
function signInScreen(why) {
  const token = el('input', { type: 'password', ariaLabel: 'Token', placeholder: 'Token', required: true, autofocus: true, autocomplete: 'off' });
  const onsubmit = event => { event.preventDefault(); setToken(token.value.trim()); route(); };
  return el('main', {}, el('form.sign-in', { onsubmit },
    el('h1', {}, 'Sign in'),
    el('p', {}, 'Paste what ', el('code', {}, 'orchctl http token'), ' prints, or open the address from ', el('code', {}, 'orchctl http page'), '.'),
    token, el('p.problem', { role: 'alert' }, why), el('button.primary', {}, 'Sign in')));
}

/** @param {string=} why */
function leave(why) {
  setToken('');
  route(why);
}

signOut.onclick = () => leave();
addEventListener('signed-out', event => leave(event.detail));
addEventListener('hashchange', () => route());
route();
