// How statuses look.

import { el } from './dom.js';
import { number } from './words.js';

const tones = new Map(Object.entries({
  good: ['ok', 'succeeded', 'up', 'clean', 'done', 'approved', 'allowed', 'changed'],
  busy: ['running', 'testing', 'open'],
  held: ['paused', 'held', 'drifted', 'needs reboot', 'cloned', 'would change', 'rolled back'],
  idle: ['pending', 'skipped', 'unchecked', 'unchanged', 'expired', 'applied', 'not due'],
}).flatMap(([tone, statuses]) => statuses.map(status => [status, tone])));

/** Returns the class that colours a status. @param {string} status */
export const tone = status => tones.get(status) ?? 'bad';

/** @param {string} status */
export const badge = status => el(`span.badge.${tone(status)}`, {}, status);

/** @param {Record<string, number>} counts by status */
export function tally(counts) {
  return Object.entries(counts).filter(([, count]) => count > 0).map(([status, count]) => el(`span.count.${tone(status)}`, {}, `${number(count)} ${status}`));
}

/** @param {Iterable<{status: string}>} outcomes */
export function countStatuses(outcomes) {
  /** @type {Record<string, number>} */
  const counts = {};
  for (const { status } of outcomes) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}
