import { addressWith, parameter, replaceAddress } from './address.js';
import { el, fill, focusStart, the } from './dom.js';
import { successiveSignals } from './fresh.js';
import { entitle } from './title.js';

/** @typedef {ReturnType<typeof sidePanel>} Panel */

/**
 * Makes the panel at the side, which is about one thing at a time. The address says which.
 * @param {AbortSignal} screen
 * @param {string} kind the parameter that names the thing
 * @param {(name: string, signal: AbortSignal) => Child} view its signal ends when the panel moves on
 * @param {(name: string) => string} titleOf
 */
export function sidePanel(screen, kind, view, titleOf = name => name) {
  const title = el('h2', {}), body = el('div.panel-body', { tabIndex: 0, role: 'group' }), nextSignal = successiveSignals(screen);
  const element = el('aside', {
    hidden: true, ariaLabel: 'Details',
    onkeydown(event) {
      if (event.key === 'Escape') close();
    },
  }, el('div.panel-head', {}, title, el('button.quiet', { onclick: close }, 'Close')), body);
  /** @type {Element | null} */
  let opener = null;
  const panel = {
    element, open, close,
    /** What it is about; empty while it is closed. */
    shown: '',
    /** @param {string} name */
    addressOf: name => addressWith({ [kind]: name }),
    onchange() {},
  };

  /** @param {string} name */
  function show(name) {
    const signal = nextSignal(), text = name && titleOf(name);
    panel.shown = name;
    element.hidden = !name;
    body.ariaLabel = text;
    entitle({ panel: text });
    fill(title, text);
    fill(body, name && view(name, signal)).scrollTop = 0;
    replaceAddress(panel.addressOf(name));
    panel.onchange();
  }

  /** @param {string} name */
  function open(name) {
    opener = document.activeElement;
    show(name);
    body.focus();
  }

  function close() {
    const back = opener instanceof HTMLElement && the('main').contains(opener) ? opener : the('main .row a[tabindex="0"]');
    // In a narrow window the screen takes no focus while the panel covers it.
    element.hidden = true;
    if (back) back.focus();
    else focusStart();
    show('');
  }

  // By then the screen has made all that a view may use.
  queueMicrotask(() => {
    if (screen.aborted || !parameter(kind)) return;
    show(parameter(kind));
    body.focus();
  });
  return panel;
}
