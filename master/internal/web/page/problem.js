import { el, refill } from './dom.js';

/** @typedef {ReturnType<typeof problemLine>} ProblemLine */

/** Makes a line for errors, which takes no room while it is empty. */
export function problemLine() {
  const element = el('p.problem', { role: 'alert' });
  let again = () => {};
  return {
    element,
    clear: () => refill(element),
    /** @param {unknown} error @param {() => void=} retry is offered as a button */
    show(error, retry) {
      again = retry ?? again;
      refill(element, error instanceof Error ? error.message : String(error), retry && el('button.small', { type: 'button', onclick: () => again() }, 'Try again'));
    },
  };
}
