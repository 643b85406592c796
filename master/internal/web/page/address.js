// The address says all that a screen shows, as #/SECTION/NAME?QUERY. So a link, Back and a reload all lead to the same.

import { encodeQuery } from './api.js';

export function here() {
  const [, section = 'fleet', name = '', query = ''] = location.hash.match(/^#\/([^/?]+)\/?([^?]*)\??(.*)/) ?? [];
  return { section, name: decode(name), query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Is decodeURIComponent, but takes a % that was typed by hand as it is. @param {string} text */
const decode = text => new URLSearchParams(`name=${text.replace(/[+&]/g, encodeURIComponent)}`).get('name') ?? '';

/** @param {string} section @param {string} name @param {Query} query */
export function addressOf(section, name = '', query = {}) {
  const encoded = encodeQuery(query);
  return `#/${section}${name && `/${encodeURIComponent(name)}`}${encoded && `?${encoded}`}`;
}

/** Returns the present address with other parameters. An empty one is dropped. @param {Query} changes */
export function addressWith(changes) {
  const { section, name, query } = here();
  return addressOf(section, name, { ...query, ...changes });
}

/** @param {string} name */
export const parameter = name => here().query[name] ?? '';

/** Notes a change within the screen, which is no step for Back. @param {string} address */
export const replaceAddress = address => history.replaceState(history.state, '', address);

/** @param {string} address */
export const go = address => location.assign(address);
