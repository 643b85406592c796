import { arrange, el, fill, refill } from './dom.js';
import { recalledPlace } from './place.js';

// As --row in table.css.
const rowHeight = 34;
const spareRows = 8;

/** @typedef {[heading: Child, least: number, share: number]} Column with its width in pixels, and its share of what is left */

/**
 * @template T
 * @typedef {object} Kind
 * @property {string} label
 * @property {Column[]} columns
 * @property {(item: T) => string} key
 * @property {(item: T) => Child[]} cells the first becomes the row's link
 * @property {import('./panel.js').Panel | ((item: T) => string)} opens a panel, or the address of another screen
 */

/**
 * Makes a table that holds only the rows in view, so that its length costs nothing.
 * It is one stop for Tab. The arrows, Home, End and the page keys move between its rows.
 * @template T
 * @param {Kind<T>} kind
 */
export function table({ label, columns, key, cells, opens }) {
  const panel = typeof opens === 'function' ? null : opens;
  const head = el('div.head', { role: 'row', ariaRowIndex: '1' }), body = el('div.rows', { role: 'rowgroup', onkeydown: move }), nothing = el('p.nothing', {});
  const grid = el('div.grid', { role: 'grid', ariaLabel: label }, head, body), element = el('div.table', { onscroll: draw }, grid, nothing);
  /** @type {T[]} */
  let items = [];
  /** @type {Map<string, number>} */
  let positions = new Map();
  // A row stays the same element while it is in view, or a live table would lose clicks and the focus.
  /** @type {Map<string, ReturnType<typeof newRow>>} */
  let rows = new Map();
  /** @type {import('./place.js').Place | null} */
  let recalled = recalledPlace();
  // The key of the row at which Tab stops.
  let current = '';

  /** @param {string} name */
  function newRow(name) {
    const link = el('a', {
      onfocus() {
        current = name;
        element.dataset.row = name;
        draw();
      },
      onclick(event) {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        link.focus({ preventScroll: true });
        if (panel) event.preventDefault();
        panel?.open(name);
      },
    });
    const header = el('div.name', { role: 'rowheader' }, link);
    const row = el('div.row', {
      role: 'row',
      onclick(event) {
        const selects = getSelection()?.type === 'Range' && row.contains(getSelection()?.anchorNode ?? null);
        if (!link.contains(/** @type {Node} */ (event.target)) && !selects) link.click();
      },
    });
    return { row, header, link };
  }

  /** Returns the positions to draw. The row at which Tab stops is among them, wherever it is. */
  function drawn() {
    const top = Math.min(Math.ceil(element.scrollTop / rowHeight), Math.max(items.length - 1, 0)), bottom = top + Math.ceil(element.clientHeight / rowHeight);
    const first = Math.max(top - spareRows, 0), end = Math.min(bottom + spareRows, items.length);
    if (panel && positions.has(panel.shown) && !body.contains(document.activeElement)) current = panel.shown;
    const pinned = body.contains(document.activeElement) || current === panel?.shown;
    let stop = positions.get(current) ?? -1;
    if (stop < 0 || !pinned && (stop < top - 1 || stop > bottom)) stop = top;
    if (items.length === 0) return [];
    current = key(items[stop]);
    return [...new Set([stop, ...Array.from({ length: end - first }, (_, i) => first + i)])].sort((a, b) => a - b);
  }

  function draw() {
    const hadFocus = body.contains(document.activeElement);
    rows = new Map(drawn().map(position => {
      const item = items[position], name = key(item), parts = rows.get(name) ?? newRow(name), [first, ...rest] = cells(item);
      Object.assign(parts.link, { href: typeof opens === 'function' ? opens(item) : opens.addressOf(name), tabIndex: name === current ? 0 : -1 });
      Object.assign(parts.row, { ariaRowIndex: String(position + 2), ariaSelected: panel ? String(name === panel.shown) : null });
      parts.row.style.top = `${position * rowHeight}px`;
      refill(parts.link, first);
      refill(parts.row, parts.header, rest.map(content => el('div', { role: 'gridcell' }, content)));
      return [name, parts];
    }));
    arrange(body, [...rows.values()].map(({ row }) => row));
    if (hadFocus && !body.contains(document.activeElement)) rows.get(current)?.link.focus({ preventScroll: true });
  }

  /** @param {number} position */
  function focusRow(position) {
    const top = position * rowHeight, room = element.clientHeight - head.offsetHeight;
    element.scrollTop = Math.min(Math.max(element.scrollTop, top + rowHeight - room), top);
    draw();
    rows.get(key(items[position]))?.link.focus({ preventScroll: true });
  }

  /** @param {KeyboardEvent} event */
  function move(event) {
    const page = Math.max(Math.floor((element.clientHeight - head.offsetHeight) / rowHeight), 1);
    const by = new Map(Object.entries({ ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: items.length, Home: -items.length })).get(event.key);
    if (by === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    focusRow(Math.min(Math.max((positions.get(current) ?? 0) + by, 0), items.length - 1));
  }

  /** @param {import('./place.js').Place} place */
  function restore({ table = 0, row = '' }) {
    element.scrollTop = table;
    const position = positions.get(row);
    if (position !== undefined && document.activeElement?.matches('h1, body')) focusRow(position);
  }

  /** @param {Column[]} columns */
  function setColumns(columns) {
    element.style.setProperty('--columns', columns.map(([, least, share]) => share ? `minmax(${least}px, ${share}fr)` : `${least}px`).join(' '));
    element.style.setProperty('--least', `${columns.reduce((sum, [, least]) => sum + least, 0)}px`);
    fill(head, columns.map(([heading]) => el('div', { role: 'columnheader' }, heading)));
  }

  /** @param {T[]} latest @param {string} empty what to say if there is none */
  function show(latest, empty) {
    items = latest;
    positions = new Map(items.map((item, position) => [key(item), position]));
    body.style.height = `${items.length * rowHeight}px`;
    grid.ariaRowCount = String(items.length + 1);
    refill(nothing, items.length === 0 && empty);
    if (recalled) restore(recalled);
    recalled = null;
    draw();
  }

  setColumns(columns);
  new ResizeObserver(draw).observe(element);
  if (panel) panel.onchange = draw;
  return { element, draw, setColumns, show };
}
