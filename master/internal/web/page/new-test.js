// Starts a test of states or of a plan, which becomes a review.

import { addressOf, go, parameter, replaceAddress } from './address.js';
import { post } from './api.js';
import { el, refill } from './dom.js';
import { checkbox, field, form, textField, valuesOf } from './form.js';
import { keepFresh, restartable } from './fresh.js';
import { isDict, parse } from './json.js';
import { heading, navigationLink, titleBar } from './layout.js';
import { problemLine } from './problem.js';
import { targeted } from './targets.js';
import { counted, namesIn, someOf } from './words.js';

/** @typedef {import('./form.js').Values} Values */

const kinds = [
  { name: 'states', label: 'States', action: 'test_states', fields: statesFields, start: testStates },
  { name: 'plan', label: 'A plan', action: 'test_plan', fields: planFields, start: testPlan },
];

/** @param {string[]} allowed */
const offeredKinds = allowed => kinds.filter(kind => allowed.includes(kind.action));

/** @param {string[]} allowed */
export const newTestLink = allowed => offeredKinds(allowed).length > 0 && el('a.button.primary', { href: addressOf('test') }, 'New test');

/** @param {Visit} visit */
export function newTestScreen({ signal, name, operator, allowed }) {
  const offered = offeredKinds(allowed), kind = offered.find(kind => kind.name === name) ?? offered[0];
  if (!kind) return el('main', {}, heading('New test'), el('p', {}, `The rules of ${operator.name} allow no states and no plan.`));
  const overrides = operator.admin || operator.rules.some(rule => rule.overrides);
  const fields = [
    kind.fields(signal), remembered('Environment', 'env', 'Leave it empty for the nodes’ usual one.'),
    overrides && field('Pillar', el('textarea', { name: 'pillar', rows: 2, spellcheck: false }), 'A JSON object to lay over the pillar, if any. Do not put secrets here.'),
  ];
  const element = form(fields, el('button.primary', {}, 'Start the test'), async (values, key) => {
    const id = await kind.start(values, key);
    if (!signal.aborted) go(addressOf('reviews', id));
  });
  element.addEventListener('input', () => replaceAddress(addressOf('test', kind.name, { ...valuesOf(element), pillar: '' })));
  const tabs = offered.length > 1 && el('nav.tabs', { ariaLabel: 'What to test' }, offered.map(other => navigationLink(addressOf('test', other.name), other.label, other === kind)));
  const about = el('p.about', {}, 'A test changes nothing. It becomes a review, which can be approved and then applied.');
  return el('main', {}, titleBar(heading('New test')), about, tabs, el('div.card.form', {}, element));
}

/** Makes a field that starts with what the address says. @param {string} label @param {string} name @param {Child} hint @param {Partial<HTMLInputElement>=} properties */
const remembered = (label, name, hint, properties) => textField(label, { name, value: parameter(name), ...properties }, hint);

/** Makes a field for a target, which says what that matches. @param {string} label @param {string} name @param {string} hint @param {boolean} required @param {AbortSignal} screen */
function targetField(label, name, hint, required, screen) {
  const problem = problemLine(), matches = el('span', { role: 'status' });
  const box = el('input', { name, value: parameter(name), required, autofocus: required, spellcheck: false, autocomplete: 'off', oninput: () => restart() });
  const restart = restartable(screen, signal => {
    const target = box.value.trim(), ask = targeted('nodes', { target, brief: true }, signal);
    problem.clear();
    refill(matches, hint);
    if (!target) return;
    keepFresh(signal, problem, async () => {
      /** @type {api.Node[]} */
      const nodes = await ask();
      refill(matches, `${counted(nodes.length, 'node')}: ${someOf(nodes.map(node => node.id), 6)}`);
      return 5000;
    });
  });
  return [field(label, box, matches), problem.element];
}

/** @param {AbortSignal} signal */
function statesFields(signal) {
  return [
    targetField('Target', 'target', 'Such as web, or pool and not master. * is every node.', true, signal),
    remembered('States', 'states', 'SLS names, with commas between them. Leave it empty for the highstate.'),
  ];
}

/** @param {AbortSignal} signal */
function planFields(signal) {
  return [
    remembered('Plan', 'plan', 'Such as update.', { required: true, autofocus: true }), remembered('Cluster', 'cluster', 'Needed if there are several.'),
    targetField('Limit', 'limit', 'A target. Leave it empty for every node.', false, signal),
    checkbox('Go on without the nodes that do not answer', { name: 'skip_unreachable', checked: Boolean(parameter('skip_unreachable')) }),
  ];
}

/** @param {string=} text */
function pillarOf(text) {
  if (!text) return undefined;
  try {
    if (isDict(JSON.parse(text))) return parse(text);
  } catch (error) {
    throw new Error(`The pillar is not JSON: ${error instanceof Error && error.message}`);
  }
  throw new Error('The pillar must be a JSON object, such as {"version": "1.4"}.');
}

/** @param {Values} values @param {string} key @returns {Promise<string>} */
async function testStates({ target, states, env, pillar }, key) {
  const args = states ? [namesIn(states).join(',')] : [];
  return (await post('jobs', { target, function: 'state.apply', args, kwargs: { test: true, saltenv: env, pillar: pillarOf(pillar) } }, key)).job;
}

/** @param {Values} values @param {string} key @returns {Promise<string>} */
async function testPlan(values, key) {
  return (await post('runs', { ...values, test: true, skip_unreachable: 'skip_unreachable' in values, pillar: pillarOf(values.pillar) }, key)).run;
}
