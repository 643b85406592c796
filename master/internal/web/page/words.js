// How counts, times and calls are written.

const dates = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
const times = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hour12: false });

/** @param {number} count */
export const number = count => count.toLocaleString('en');

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string=} stamp */
export const when = stamp => stamp ? dates.format(new Date(stamp)) : '';

/** @param {string} stamp */
export const timeOfDay = stamp => times.format(new Date(stamp));

/** @param {number} ms */
export function took(ms) {
  const seconds = Math.floor(ms / 1000), minutes = Math.floor(seconds / 60);
  if (seconds < 1) return `${Math.max(Math.round(ms), 0)} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {string} text @param {number} most */
export const shortened = (text, most) => text.length > most ? `${text.slice(0, most)}…` : text;

/** Names the first few, and counts the rest. @param {string[]} names @param {number} most @param {number} count of all, if names has only some */
export function someOf(names, most, count = names.length) {
  const named = names.slice(0, most);
  return named.join(', ') + (count > named.length && named.length > 0 ? ` and ${number(count - named.length)} more` : '');
}

/** Reads a list that has commas or spaces between its names. @param {string} text */
export const namesIn = text => text.split(/[\s,]+/).filter(Boolean);

/** @param {{function?: string, arguments?: string}} job */
export const callOf = job => `${job.function} ${job.arguments ?? ''}`.trim();

/** @param {{plan?: string, release?: string, test?: boolean}} run */
export const planOf = run => [run.plan?.replace(/^orch\./, ''), run.release && `to ${run.release}`, run.test && '(test)'].filter(Boolean).join(' ');
