// The page uses the same API as any other client. Its token lasts as long as the tab.

const tokenKey = 'orch-token';

export const hasToken = () => Boolean(sessionStorage.getItem(tokenKey));

/** @param {string} token empty to sign out */
export const setToken = token => sessionStorage.setItem(tokenKey, token);

// How far the master's clock is ahead of this one.
let skew = 0;

/** Returns the time by the master's clock. */
export const now = () => Date.now() + skew;

/** An answer that asking again would not change. */
export class Refusal extends Error {}

/** @param {string} path @param {RequestInit} options */
async function send(path, options) {
  const headers = { ...options.headers, Authorization: `Bearer ${encodeURIComponent(sessionStorage.getItem(tokenKey))}` };
  const response = await fetch(`../api/v1/${path}`, { ...options, headers }).catch(error => {
    throw options.signal?.aborted ? error : new Error('The master does not answer.');
  });
  // The header has whole seconds.
  const ahead = Date.parse(response.headers.get('Date')) - Date.now();
  skew = Math.abs(ahead) > 3000 ? ahead : 0;
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The master answers with status ${response.status}.` }));
  options.signal?.throwIfAborted();
  if (response.status === 401) dispatchEvent(new CustomEvent('signed-out', { detail: error }));
  throw response.status < 500 ? new Refusal(error) : new Error(error);
}

/** @param {string} path @param {Record<string, string | number | boolean>} query @param {AbortSignal} signal */
export async function get(path, query, signal) {
  const answer = await (await send(`${path}?${new URLSearchParams(query)}`, { signal })).json();
  signal.throwIfAborted();
  return answer;
}

/** @param {string} path @param {object} given */
export async function post(path, given) {
  const options = { method: 'POST', headers: { 'Content-Type': 'application/json' }, body: JSON.stringify(given) };
  return (await send(path, options)).json();
}

/**
 * Reads server-sent events to their end. EventSource cannot send a token.
 * @param {string} path
 * @param {string} after the ID of the last event that was seen
 * @param {AbortSignal} signal
 * @param {(event: {id: string, event?: string, data: any}) => void} each
 */
export async function follow(path, after, signal, each) {
  const reader = (await send(path, { signal, headers: { 'Last-Event-ID': after } })).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = '';
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const blocks = (rest + read.value).split('\n\n');
    rest = blocks.pop();
    for (const block of blocks) {
      const fields = Object.fromEntries(block.split('\n').map(line => line.split(/: (.*)/s)));
      if (fields.event === 'error') throw new Error(JSON.parse(fields.data).error);
      each({ ...fields, data: JSON.parse(fields.data) });
    }
  }
}

/** @param {number} ms */
export const sleep = ms => new Promise(resolve => setTimeout(resolve, ms));

/**
 * Calls refresh until it returns true, is refused or signal ends. The longer it takes, the longer the pause, so a large fleet does not load the master.
 * @param {AbortSignal} signal
 * @param {number} least the pause in ms
 * @param {(error?: Error) => void} report is told how each call went
 * @param {() => Promise<boolean | void>} refresh
 */
export async function keepFresh(signal, least, report, refresh) {
  while (!signal.aborted) {
    const began = performance.now();
    try {
      const done = await refresh();
      report();
      if (done) return;
    } catch (error) {
      if (!signal.aborted) report(error);
      if (error instanceof Refusal) return;
    }
    await sleep(Math.min(Math.max(least, 4 * (performance.now() - began)), 15000));
  }
}
