import { el, fill } from './dom.js';

// As --row in page.css.
const rowHeight = 34;
const spareRows = 8;

/**
 * Makes a table that holds only the rows in view, so that its length costs nothing.
 * @template T
 * @param {{key: (item: T) => string, cells: (item: T) => HTMLElement[], pick: (item: T) => void, empty: string}} kind
 */
export function table({ key, cells, pick, empty }) {
  const head = el('div.head', { role: 'row' }), body = el('div.rows', { role: 'rowgroup' }), nothing = el('p.nothing', { hidden: true }, empty);
  const element = el('div.table', { role: 'table', onscroll: draw }, head, body, nothing);
  /** @type {T[]} */
  let items = [];
  // A row stays the same element while it is in view, or a live table would lose clicks and the focus.
  let rows = new Map(), picked = '';
  new ResizeObserver(draw).observe(element);

  function draw() {
    const first = Math.max(Math.floor(element.scrollTop / rowHeight) - spareRows, 0);
    const kept = new Map();
    items.slice(first, first + Math.ceil(element.clientHeight / rowHeight) + 2 * spareRows).forEach((item, i) => {
      const row = rows.get(key(item)) ?? body.appendChild(el('div.row', { role: 'row', tabIndex: 0, onkeydown: event => event.key === 'Enter' && row.click() }));
      row.onclick = () => { picked = key(item); draw(); pick(item); };
      row.style.top = `${(first + i) * rowHeight}px`;
      row.classList.toggle('picked', key(item) === picked);
      kept.set(key(item), fill(row, cells(item).map(cell => Object.assign(cell, { role: 'cell' }))));
    });
    for (const [name, row] of rows) if (!kept.has(name)) row.remove();
    rows = kept;
  }

  return {
    element, draw,
    /** @param {[heading: string | HTMLElement, least: number, share: number][]} columns with widths in pixels, and shares of what is left */
    columns(columns) {
      element.style.setProperty('--columns', columns.map(([, least, share]) => share ? `minmax(${least}px, ${share}fr)` : `${least}px`).join(' '));
      element.style.setProperty('--least', `${columns.reduce((sum, [, least]) => sum + least, 0)}px`);
      fill(head, columns.map(([heading]) => el('div', { role: 'columnheader' }, heading)));
    },
    /** @param {T[]} latest */
    show(latest) {
      items = latest;
      body.style.height = `${items.length * rowHeight}px`;
      nothing.hidden = items.length > 0;
      element.ariaRowCount = String(items.length + 1);
      draw();
    },
  };
}

/** @param {...import('./dom.js').Child} content */
export const cell = (...content) => el('div', {}, ...content);

/**
 * Makes the controls that narrow a list of nodes by name and by how they stand.
 * @param {() => void} changed
 */
export function nodeFilter(changed) {
  const name = el('input', { type: 'search', placeholder: 'Find a node', ariaLabel: 'Find a node', spellcheck: false, oninput: changed });
  const choices = [['', 'All nodes'], ['busy', 'Running'], ['bad', 'Went wrong'], ['idle', 'Pending or skipped'], ['good', 'Done']];
  const standing = el('select', { ariaLabel: 'Status', onchange: changed }, choices.map(([value, label]) => el('option', { value }, label)));
  return {
    element: el('div.filter', {}, name, standing),
    keeps: (/** @type {{id: string, tone: string}} */ node) => node.id.includes(name.value.trim()) && ['', node.tone].includes(standing.value),
  };
}
