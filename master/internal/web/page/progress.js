// A run's steps, and its lines of progress.

import { el, fill, refill } from './dom.js';
import { keepFresh, whenChanged } from './fresh.js';
import { problemLine } from './problem.js';
import { badge } from './status.js';
import { block } from './values.js';
import { counted, timeOfDay } from './words.js';

const shownLines = 500;

/** Makes a list of the latest lines, which can be extended upwards. */
export function lineList() {
  const list = el('ol.lines', {}), earlier = el('div', {});
  /** @type {api.RunLine[]} */
  let lines = [];
  let most = shownLines, drawn = -1;

  function draw() {
    const hidden = lines.length - most;
    refill(earlier, hidden > 0 && el('button.small.more', { onclick: extend }, `Show earlier (${counted(hidden, 'line')} left)`));
    refill(list, lines.slice(-most).map(line => el(`li.${line.failure ? 'bad' : ''}`, {}, el('time', {}, timeOfDay(line.time)), line.text)));
    drawn = lines.length;
  }

  function extend() {
    most += shownLines;
    draw();
  }

  /** @param {api.RunLine[]} latest */
  function show(latest) {
    lines = latest;
    if (lines.length !== drawn) draw();
  }

  return { elements: [el('h3', {}, 'Progress'), earlier, list], show };
}

/** @param {string} id of the step @param {{status: string, comment?: string}} standing @param {...Child} more */
export function stepLine(id, { status, comment }, ...more) {
  return el('div.part', {}, badge(status), el('span.name', {}, id), more, comment && block(comment));
}

/** @param {import('./run.js').Known} known @param {AbortSignal} signal */
export function progressView(known, signal) {
  const problem = problemLine(), steps = el('div', {}), lines = lineList();
  const showSteps = whenChanged((/** @type {Omit<api.Step, 'nodes'>[]} */ latest) => {
    fill(steps, latest.map(step => [stepLine(step.id, step, el('span.faint', {}, step.kind)), 'return' in step && block(step.return)]));
  });
  keepFresh(signal, problem, async () => {
    showSteps(known.run?.steps.map(step => ({ ...step, nodes: undefined })) ?? []);
    lines.show(known.lines);
    return 300;
  });
  return [problem.element, el('h3', {}, 'Steps'), steps, lines.elements];
}
