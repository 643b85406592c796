// Builds the page from elements and text. Nothing here or elsewhere parses markup.

/** @typedef {Node | string | number | false | null | undefined} Child */

/**
 * Makes an element, such as el('a.name', {href}, 'text').
 * @param {string} kind a tag, and its classes after dots
 * @param {Record<string, unknown>} properties
 * @param {...(Child | Child[])} children
 */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split('.');
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, ...children);
}

/**
 * Replaces an element's children, leaving out those that are empty.
 * @param {HTMLElement} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(child => child || child === 0).map(child => child instanceof Node ? child : visible(String(child))));
  return element;
}

/**
 * Spells out control characters, with which a node could hide or reorder what it wrote.
 * @param {string} text
 */
function visible(text) {
  return text.replace(/(?!\r\n|[\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, c => `\\u${c.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** @param {unknown} value anything that a node sent */
export const asText = value => typeof value === 'string' ? value : JSON.stringify(value ?? null, null, 2);

/** @param {string} status of a node, a step or a run */
export function tone(status) {
  const tones = { ok: 'good', succeeded: 'good', up: 'good', running: 'busy', paused: 'held', held: 'held', pending: 'idle', skipped: 'idle' };
  return tones[status] ?? 'bad';
}

/** @param {string} status */
export const badge = status => el(`span.badge.${tone(status)}`, {}, status);

/** @param {number} count @param {string} noun */
export const counted = (count, noun) => `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;

/** @param {string} stamp */
export const when = stamp => new Date(stamp).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

/** @param {number} ms */
export function took(ms) {
  const seconds = Math.floor(ms / 1000), minutes = Math.floor(seconds / 60);
  if (seconds < 1) return `${Math.max(Math.round(ms), 0)} ms`;
  if (seconds < 60) return `${(ms / 1000).toFixed(1)} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {Record<string, number>} counts by status */
export const tally = counts => Object.entries(counts).map(([status, count]) => el(`span.count.${tone(status)}`, {}, `${count.toLocaleString('en')} ${status}`));

/** @param {Iterable<{status: string}>} outcomes */
export function countStatuses(outcomes) {
  const counts = {};
  for (const { status } of outcomes) counts[status] = (counts[status] ?? 0) + 1;
  return counts;
}

/** Makes a line for errors, which takes no room while it is empty. */
export function problemLine() {
  const element = el('p.problem', { role: 'alert' });
  return { element, show: (/** @type {Error=} */ error) => fill(element, error?.message) };
}

/** Makes the panel at the side, which is about one node at a time. */
export function sidePanel() {
  const title = el('h2', {}), body = el('div.panel-body', {});
  let opened = new AbortController();
  const close = () => { opened.abort(); element.hidden = true; };
  const element = el('aside', { hidden: true, tabIndex: -1, onkeydown: event => event.key === 'Escape' && close() },
    el('div.panel-head', {}, title, el('button.quiet', { onclick: close }, 'Close')), body);
  /** Returns where to write, and a signal that ends when the panel moves on. @param {string} name @param {AbortSignal} screen */
  function open(name, screen) {
    opened.abort();
    opened = new AbortController();
    const content = el('div', {});
    fill(title, name);
    fill(body, content);
    element.hidden = false;
    element.focus();
    return { content, signal: AbortSignal.any([opened.signal, screen]) };
  }
  return { element, open };
}
