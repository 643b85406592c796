// The page uses the same API as any other client. Its session is a cookie that no script can read.

import { parse, stringify } from './json.js';

const postTries = 3;

// How far the master's clock is ahead of this one.
let skew = 0;

/** Returns the time by the master's clock. */
export const now = () => Date.now() + skew;

/** An answer that asking again would not change. Each is in the audit log, so the page does not repeat it unasked. */
export class Refusal extends Error {}

class Silence extends Error {
  constructor() { super('The master does not answer.'); }
}

/** @param {number} ms @returns {Promise<void>} */
export const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

/** @param {string} section @param {string} id @param {string=} action */
export const pathOf = (section, id, action) => [section, encodeURIComponent(id), action].filter(Boolean).join('/');

/** Leaves out what is empty. @param {Query} query */
export const encodeQuery = query => new URLSearchParams(Object.entries(query).filter(([, value]) => value).map(([name, value]) => [name, String(value)])).toString();

/** @param {string} path @param {RequestInit} options */
async function send(path, options) {
  const response = await fetch(`../api/v1/${path}`, options).catch(() => { throw new Silence(); });
  // The header has whole seconds.
  const ahead = Date.parse(response.headers.get('Date') ?? '') - Date.now();
  skew = Math.abs(ahead) > 3000 ? ahead : 0;
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The master answers with status ${response.status}.` }));
  options.signal?.throwIfAborted();
  if (response.status === 401) dispatchEvent(new CustomEvent('signed-out', { detail: error }));
  throw response.status < 500 && response.status !== 429 ? new Refusal(error) : new Error(error);
}

/** @param {string} path @param {RequestInit} options */
async function exchange(path, options) {
  const response = await send(path, options);
  const text = await response.text().catch(() => { throw new Silence(); });
  options.signal?.throwIfAborted();
  return parse(text);
}

/** @param {string} path @param {Query} query @param {AbortSignal} signal */
export const get = (path, query, signal) => exchange(`${path}?${encodeQuery(query)}`, { signal });

/** Returns the actions that the operator can take now. @param {Query} subject @param {AbortSignal} signal @returns {Promise<string[]>} */
export const allowedFor = async (subject, signal) => (await get('actions', subject, signal)).allowed;

/**
 * Sends an order, and again if the answer is lost.
 * @param {string} path
 * @param {object} given
 * @param {string} key orders with the same key start nothing twice
 */
export async function post(path, given, key = crypto.randomUUID()) {
  const options = { method: 'POST', headers: { 'Content-Type': 'application/json', 'Idempotency-Key': key }, body: stringify(given) };
  for (let tries = 1; ; tries++) {
    try {
      return await exchange(path, options);
    } catch (error) {
      if (!(error instanceof Silence) || tries === postTries) throw error;
    }
    await sleep(500 * tries);
  }
}

/**
 * Reads server-sent events to their end. EventSource would not tell a refusal from a master that is starting.
 * @param {string} path
 * @param {string} after the ID of the last event that was seen
 * @param {AbortSignal} signal
 * @param {(event: {id: string, event?: string, data: any}) => void} each
 */
export async function follow(path, after, signal, each) {
  const { body } = await send(path, { signal, headers: { 'Last-Event-ID': after } });
  const reader = (body ?? new ReadableStream()).pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    /** @type {string[]} */
    const blocks = (rest + read.value).split('\n\n');
    rest = blocks.pop() ?? '';
    for (const block of blocks) {
      const { id, event, data } = Object.fromEntries(block.split('\n').map(line => line.split(/: (.*)/s)));
      if (event === 'error') throw new Error(JSON.parse(data).error);
      each({ id, event, data: JSON.parse(data) });
    }
  }
}
