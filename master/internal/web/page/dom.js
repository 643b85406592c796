// Builds the page from elements and text. Nothing here or elsewhere parses markup.

/**
 * Makes an element, such as el('a.name', {href}, 'text').
 * @template {string} Kind
 * @param {Kind} kind a tag, and its classes after dots
 * @param {NoInfer<Partial<ElementOf<Kind>>>} properties
 * @param {...Child} children
 * @returns {ElementOf<Kind>}
 */
export function el(kind, properties, ...children) {
  const [tag, ...classes] = kind.split('.');
  const element = /** @type {ElementOf<Kind>} */ (document.createElement(tag));
  for (const [name, value] of Object.entries(properties)) {
    // As a property, a handler that returns false would swallow its key or click.
    if (name.startsWith('on')) element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else Object.assign(element, { [name]: value });
  }
  for (const name of classes.filter(Boolean)) element.classList.add(name);
  return fill(element, children);
}

/** Returns the page's element that a selector names, which must be there. @param {string} selector */
export const the = selector => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Child} child @returns {Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (child instanceof Node) return [child];
  return child || child === 0 ? [new Text(visible(String(child)))] : [];
}

/**
 * Replaces an element's children.
 * @template {HTMLElement} T
 * @param {T} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...nodesOf(children));
  return element;
}

/**
 * Is fill for what is shown again and again. A child that looks the same stays, and so do the focus and the selection in it.
 * @param {HTMLElement} element
 * @param {...Child} children
 */
export function refill(element, ...children) {
  const present = element.childNodes;
  arrange(element, nodesOf(children).map((child, i) => present[i]?.isEqualNode(child) ? present[i] : child));
}

/**
 * Makes these an element's children, in this order, and moves as few as it can.
 * @param {HTMLElement} element
 * @param {Node[]} wanted
 */
export function arrange(element, wanted) {
  const kept = new Set(wanted), focused = document.activeElement;
  for (const child of [...element.childNodes]) if (!kept.has(child)) child.remove();
  let next = element.firstChild;
  for (const child of wanted) {
    if (child === next) next = next.nextSibling;
    else element.insertBefore(child, next);
  }
  if (!(focused instanceof HTMLElement) || focused === document.activeElement) return;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else focusStart();
}

/** Puts the focus at the start of the open panel, or of the screen. */
export function focusStart() {
  (the('aside:not([hidden]) .panel-body') ?? the('main h1'))?.focus({ preventScroll: true });
}

/**
 * Spells out control and invisible characters, with which a node could hide or reorder what it wrote.
 * @param {string} text
 */
export function visible(text) {
  return text.replace(/(?!\r\n|[\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, hidden => `\\u${hidden.codePointAt(0)?.toString(16).padStart(4, '0')}`);
}
