// The tab's title tells it from the others.

import { visible } from './dom.js';
import { shortened } from './words.js';

const parts = { panel: '', screen: '' };

/** @param {Partial<typeof parts>} changes */
export function entitle(changes) {
  Object.assign(parts, changes);
  document.title = visible([parts.panel, parts.screen, 'orch'].filter(Boolean).map(part => shortened(part, 100)).join(' · '));
}
