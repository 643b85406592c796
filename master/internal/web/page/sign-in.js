import { get, post } from './api.js';
import { el, fill } from './dom.js';
import { form, textField } from './form.js';
import { keepFresh, never } from './fresh.js';
import { heading } from './layout.js';
import { problemLine } from './problem.js';

/**
 * The address is left as it is, so the screen that it names is shown next.
 * @param {AbortSignal} signal
 * @param {string} why the last session has ended, or a token was refused
 * @param {() => void} signedIn
 */
export function signInScreen(signal, why, signedIn) {
  const problem = problemLine(), provider = el('p', {});
  keepFresh(signal, problem, async () => {
    const { oidc, provider: name } = await get('signin', {}, signal);
    fill(provider, oidc && el('a.button.primary', { href: `${oidc}?return=${encodeURIComponent(location.hash)}` }, `Sign in with ${name}`));
    return never;
  });
  const hint = ['Paste what ', el('code', {}, 'orchctl http token'), ' prints, or open the address from ', el('code', {}, 'orchctl http page'), '.'];
  const token = form(textField('Token', { type: 'password', name: 'token', required: true, autofocus: true }, hint), el('button', {}, 'Sign in'), async values => {
    await post('signin', values);
    signedIn();
  });
  return el('main', {}, el('div.sign-in', {}, heading('Sign in'), el('p.problem', { role: 'alert' }, why), problem.element, provider, token));
}
