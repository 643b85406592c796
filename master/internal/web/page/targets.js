// Asks about the nodes of a target, which may match none now and some later.

import { addressOf, here, replaceAddress } from './address.js';
import { get, Refusal } from './api.js';
import { el } from './dom.js';
import { keepFresh, restartable } from './fresh.js';
import { recalledPlace } from './place.js';

/** It is no Refusal, so the page goes on asking. */
class NoMatch extends Error {}

/**
 * Returns a function that gets a route for a target. Until that matches, it only asks whether it would, which leaves the audit log alone.
 * @param {string} path
 * @param {{target: string, brief?: boolean}} query
 * @param {AbortSignal} signal
 */
export function targeted(path, query, signal) {
  let matches = !query.target;
  return async () => {
    const refusal = !matches && (await get('actions', { target: query.target }, signal)).refused.list;
    if (refusal) throw new NoMatch(refusal);
    matches = true;
    return get(path, query, signal).catch(error => {
      if (!(error instanceof Refusal) || !query.target) throw error;
      matches = false;
      throw new NoMatch(error.message);
    });
  };
}

/**
 * Makes the box for a screen's target, and keeps showing what a route says of that.
 * @param {Visit} visit
 * @param {import('./problem.js').ProblemLine} problem
 * @param {{path: string, everyNode: string, show: (answer: any) => void}} list show is given null while the target matches nothing
 */
export function targetBox({ signal: screen, name }, problem, { path, everyNode, show }) {
  const box = el('input.target', {
    value: name, placeholder: 'A target, such as: pool and not master', ariaLabel: 'Target', spellcheck: false, autocomplete: 'off', autofocus: !recalledPlace().row,
    oninput() {
      const { section, query } = here();
      replaceAddress(addressOf(section, box.value.trim(), query));
      restart();
    },
  });
  const restart = restartable(screen, signal => {
    const ask = targeted(path, { target: box.value.trim() || everyNode, brief: true }, signal);
    keepFresh(signal, problem, async () => {
      show(await ask().catch(error => {
        if (error instanceof NoMatch) show(null);
        throw error;
      }));
      return 2000;
    });
  });
  return box;
}
