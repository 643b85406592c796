// Keeps what is shown up to date.

import { Refusal, sleep } from './api.js';
import { stringify } from './json.js';

const afterFailure = 2000;
const longestRest = 15000;

/** What a refresh returns when there can be no more news. */
export const never = Number.POSITIVE_INFINITY;

/**
 * Calls refresh until signal ends. The longer it takes, the longer the rest after it, so a large fleet does not load the master.
 * @param {AbortSignal} signal
 * @param {import('./problem.js').ProblemLine} problem is told how each call went
 * @param {() => Promise<number>} refresh returns in how many ms to call it again
 * @returns {() => void} has it called sooner
 */
export function keepFresh(signal, problem, refresh) {
  let alarm = Promise.withResolvers();
  const wake = () => alarm.resolve(null);

  async function once() {
    try {
      const pause = await refresh();
      problem.clear();
      return pause;
    } catch (error) {
      const refused = error instanceof Refusal;
      if (!signal.aborted) problem.show(error, refused ? wake : undefined);
      return refused ? never : afterFailure;
    }
  }

  async function repeat() {
    while (!signal.aborted) {
      alarm = Promise.withResolvers();
      const began = performance.now(), pause = await once();
      const due = pause === never ? alarm.promise : Promise.race([alarm.promise, sleep(pause)]);
      await Promise.all([due, sleep(Math.min(4 * (performance.now() - began), longestRest))]);
    }
  }

  repeat();
  return wake;
}

/**
 * Returns a function that gives a new signal, and ends the one before.
 * @param {AbortSignal=} outer ends them all
 */
export function successiveSignals(outer) {
  let latest = new AbortController();
  return () => {
    latest.abort();
    latest = new AbortController();
    return outer ? AbortSignal.any([latest.signal, outer]) : latest.signal;
  };
}

/**
 * Calls start now, and again with a new signal whenever the returned function is called and typing has paused.
 * @param {AbortSignal} outer
 * @param {(signal: AbortSignal) => void} start
 */
export function restartable(outer, start) {
  const next = successiveSignals(outer), typingPause = 200;
  start(next());
  return async () => {
    const signal = next();
    await sleep(typingPause);
    if (!signal.aborted) start(signal);
  };
}

/**
 * Wraps show so that it is passed over for the same document again, which would close what the reader has opened.
 * @template T
 * @param {(document: T) => void} show
 * @returns {(document: T) => void}
 */
export function whenChanged(show) {
  let shown = '';
  return document => {
    const text = stringify(document);
    if (text !== shown) show(document);
    shown = text;
  };
}
