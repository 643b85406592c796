// Lists that are too long to fetch whole. The parameter `before` says where a page starts.

import { addressWith, parameter } from './address.js';
import { get } from './api.js';
import { el, refill } from './dom.js';
import { keepFresh, restartable } from './fresh.js';
import { number } from './words.js';

const pageSize = 200;

/**
 * Keeps a page of a list in a table. Its footer says whether there are more, and leads to them.
 * @template T
 * @param {AbortSignal} screen
 * @param {import('./problem.js').ProblemLine} problem
 * @param {{path: string, nouns: string, query: () => Query, key: (item: T) => string, show: (items: T[], empty: string) => void}} list
 */
export function paged(screen, problem, { path, nouns, query, key, show }) {
  const footer = el('p.footer', {});
  const newest = () => parameter('before') && el('a', { href: addressWith({ before: '' }) }, 'Newest');
  const restart = restartable(screen, signal => {
    const filters = query(), before = parameter('before'), which = Object.values(filters).some(Boolean) ? `matching ${nouns}` : nouns;
    // It is also the way out if the page's start is no longer kept.
    refill(footer, newest());
    keepFresh(signal, problem, async () => {
      /** @type {T[]} */
      const found = await get(path, { ...filters, before, last: pageSize + 1 }, signal);
      const items = found.slice(0, pageSize), more = found.length > pageSize;
      const extent = `${number(items.length)} shown. ${more ? `There are older ${which}.` : `The master keeps no older ${which}.`}`;
      const older = more && el('a', { href: addressWith({ before: key(items[pageSize - 1]) }) }, 'Older');
      refill(footer, items.length > 0 && el('span', {}, extent), newest(), older);
      // By now the table has the height in which its place was saved.
      show(items, `The master keeps no ${before && 'older '}${which}.`);
      return 2000;
    });
  });
  return { footer, restart };
}
