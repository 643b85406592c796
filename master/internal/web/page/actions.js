// The buttons by which an operator changes something. A screen offers only those that the master says can work.

import { post } from './api.js';
import { arrange, el, focusStart, the } from './dom.js';
import { form } from './form.js';
import { problemLine } from './problem.js';

/**
 * @typedef {object} Action
 * @property {string} label
 * @property {'primary' | 'danger'=} look
 * @property {string} path
 * @property {(values: import('./form.js').Values) => object=} given
 * @property {() => {title: string, content: Child}=} question is put first, in a dialog that may have fields
 * @property {(answer: any) => void=} done
 * @property {string=} about makes it another button when it changes, so that a second press cannot act on what has not been read
 */

/** @param {() => void} changed is called after each try, to look afresh */
export function actionBar(changed) {
  const element = el('div.actions', {}), problem = problemLine();
  /** @type {Map<string, {button: HTMLElement, action: Action}>} */
  let offered = new Map();
  let standing = '';

  /** @param {Action} action @param {import('./form.js').Values} values @param {string} key */
  async function perform(action, values, key) {
    // A dialog stays open while the screen behind it moves on.
    if (!offered.has(nameOf(action))) throw new Error('This has changed since you were asked, so nothing was done. Cancel, and look again.');
    const answer = await post(action.path, action.given?.(values) ?? {}, key).finally(changed);
    offered.delete(nameOf(action));
    arrange(element, [...offered.values()].map(({ button }) => button));
    if (element.isConnected) action.done?.(answer);
  }

  /** @param {Action} first */
  function offer(first) {
    const key = crypto.randomUUID();
    const button = el(`button.${first.look ?? ''}`, {
      async onclick(event) {
        // The second click of two would land on whatever has taken the first one's place.
        if (event.detail > 1 || element.ariaBusy) return;
        problem.clear();
        const { action } = entry;
        if (action.question) return ask(action, action.question(), perform);
        element.ariaBusy = 'true';
        await perform(action, {}, key).catch(problem.show);
        element.ariaBusy = null;
      },
    }, first.label, first.question && '…');
    const entry = { button, action: first };
    return entry;
  }

  /** @param {(Action | false | undefined)[]} actions @param {string} status of their subject; an error is dropped once that has moved on */
  function show(actions, status = '') {
    offered = new Map(actions.filter(action => !!action).map(action => [nameOf(action), Object.assign(offered.get(nameOf(action)) ?? offer(action), { action })]));
    arrange(element, [...offered.values()].map(({ button }) => button));
    const latest = [status, ...offered.keys()].join();
    if (latest !== standing) problem.clear();
    standing = latest;
  }

  return { element, problem: problem.element, show };
}

/** @param {Action} action */
const nameOf = ({ label, about }) => `${label} ${about}`;

/**
 * @param {Action} action
 * @param {{title: string, content: Child}} question
 * @param {(action: Action, values: import('./form.js').Values, key: string) => Promise<void>} perform
 */
function ask(action, { title, content }, perform) {
  const opener = document.activeElement;
  const buttons = [el('button', { type: 'button', onclick: () => dialog.close() }, 'Cancel'), el(`button.${action.look ?? 'primary'}`, {}, action.label)];
  /** @type {HTMLDialogElement} */
  const dialog = el('dialog', { ariaLabel: title, onclose: () => dialog.remove() }, el('h2', {}, title), form(content, buttons, async (values, key) => {
    await perform(action, values, key);
    dialog.close();
    if (!opener?.isConnected && dialog.isConnected) focusStart();
  }));
  the('#screen').append(dialog);
  dialog.showModal();
}
