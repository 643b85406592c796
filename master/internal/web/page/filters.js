// Controls that narrow a list. Each keeps its value in the address.

import { addressWith, parameter, replaceAddress } from './address.js';
import { el } from './dom.js';

/** @param {...Child} controls */
export const filterBar = (...controls) => el('div.filter', {}, controls);

/** Another filter starts again at the newest page. @param {string} name @param {string} value @param {() => void} changed */
function set(name, value, changed) {
  replaceAddress(addressWith({ [name]: value.trim(), before: '' }));
  changed();
}

/** @param {string} name @param {string} label @param {() => void} changed */
export function searchBox(name, label, changed) {
  /** @type {HTMLInputElement} */
  const box = el('input', {
    type: 'search', name, value: parameter(name), placeholder: label, ariaLabel: label, spellcheck: false, autocomplete: 'off',
    oninput: () => set(name, box.value, changed),
  });
  return box;
}

/** @param {string} name @param {string} label @param {[value: string, label: string][]} choices @param {() => void} changed */
export function choiceBox(name, label, choices, changed) {
  const options = choices.map(([value, text]) => el('option', { value, selected: value === parameter(name) }, text));
  const box = el('select', { name, ariaLabel: label, onchange: () => set(name, box.value, changed) }, options);
  return box;
}

/** Returns a test for the texts that hold each word of the parameter `search`. */
export function searched() {
  const words = parameter('search').toLowerCase().split(/\s+/);
  return (/** @type {(string | undefined)[]} */ ...texts) => {
    const text = texts.join(' ').toLowerCase();
    return words.every(word => text.includes(word));
  };
}

/** Makes the controls that narrow the nodes of a job or a run, by name and by how they stand. @param {() => void} changed */
export function nodeFilter(changed) {
  /** @type {[string, string][]} */
  const choices = [['', 'All nodes'], ['busy', 'Running'], ['bad', 'Went wrong'], ['held', 'Held'], ['idle', 'Pending or skipped'], ['good', 'Done']];
  return filterBar(searchBox('search', 'Find a node', changed), choiceBox('show', 'Status', choices, changed));
}

/**
 * Returns the nodes that nodeFilter lets through.
 * @template {{id: string, tone: string}} T
 * @param {T[]} nodes
 */
export function filteredNodes(nodes) {
  const fits = searched(), wanted = parameter('show');
  return nodes.filter(node => fits(node.id) && (!wanted || node.tone === wanted));
}
