import { get, keepFresh, Refusal, sleep } from './api.js';
import { asText, badge, counted, el, fill, problemLine, sidePanel, tally, when } from './dom.js';
import { facts } from './results.js';
import { cell, table } from './table.js';

const typingPause = 200;

/** @param {AbortSignal} signal @param {string} target */
export function fleetScreen(signal, target) {
  const problem = problemLine(), panel = sidePanel(), summary = el('div.summary', { role: 'status' });
  const nodes = table({ key: node => node.id, cells: nodeCells, pick: node => showNode(node, panel.open(node.id, signal)), empty: 'No node has joined yet.' });
  nodes.columns([['Node', 180, 2], ['Status', 190, 1], ['Roles', 140, 2], ['Cluster', 100, 1], ['Release', 90, 1], ['System', 140, 1]]);
  const box = el('input.target', {
    value: target, placeholder: 'A target, such as: pool and not master', ariaLabel: 'Target', autofocus: true, spellcheck: false, autocomplete: 'off',
    oninput: () => match(typingPause),
  });
  let typed = new AbortController();

  /** @param {number} delay */
  async function match(delay) {
    typed.abort();
    typed = new AbortController();
    const current = AbortSignal.any([typed.signal, signal]), target = box.value.trim();
    // Until the answer is there, the rows are those of another target.
    nodes.element.classList.add('stale');
    await sleep(delay);
    if (current.aborted) return;
    if (delay > 0) history.replaceState(null, '', `#/fleet/${encodeURIComponent(target)}`);
    const report = error => {
      problem.show(error);
      nodes.element.classList.toggle('stale', Boolean(error));
      if (error instanceof Refusal) fill(summary);
    };
    keepFresh(current, 3000, report, async () => {
      const matched = await get('nodes', { brief: true, ...target && { target } }, current);
      nodes.show(matched);
      fill(summary, summarise(matched, target));
    });
  }

  match(0);
  return [el('main', {}, el('div.title', {}, el('h1', {}, 'Fleet'), summary), box, problem.element, nodes.element), panel.element];
}

/** @param {any[]} nodes @param {string} target */
function summarise(nodes, target) {
  const up = nodes.filter(node => node.connected).length, rebooting = nodes.filter(node => node.grains.reboot_required).length;
  return [
    el('strong', {}, counted(nodes.length, target ? 'matching node' : 'node')),
    ...tally({ ...up > 0 && { up }, ...up < nodes.length && { down: nodes.length - up } }),
    rebooting > 0 && el('span.count.held', {}, `${rebooting.toLocaleString('en')} to reboot`),
  ];
}

/** @param {any} node */
function nodeCells({ id, connected, roles, cluster, grains, clones, hold }) {
  const grain = name => grains[name] === null ? '' : asText(grains[name]).slice(0, 80);
  return [
    el('div.name', {}, id), cell(badge(connected ? 'up' : 'down'), Boolean(grains.reboot_required) && el('span.badge.held', {}, 'needs reboot'),
      Boolean(clones) && el('span.badge.held', {}, 'cloned'),
      Boolean(hold) && el('span.badge.held', { title: `${hold.operator}: ${hold.reason}` }, 'held')),
    cell(roles.map(role => el('span.tag', {}, role))), cell(cluster), cell(grain('release')), cell(`${grain('os')} ${grain('osrelease')}`),
  ];
}

/** @param {{id: string}} node @param {{content: HTMLElement, signal: AbortSignal}} panel */
function showNode({ id }, { content, signal }) {
  const problem = problemLine();
  fill(content, problem.element);
  keepFresh(signal, 3000, problem.show, async () => {
    const [{ version, enrolled, grains, hold }] = await get('nodes', { target: `L@${id}` }, signal);
    const held = hold && { 'held by': hold.operator, 'held since': when(hold.since), reason: hold.reason };
    return fill(content, facts({ minion: version, enrolled: when(enrolled), ...held }), el('h3', {}, 'Grains'), facts(grains));
  });
}
