// JSON as a node wrote it. JSON.parse would round large integers, make 1 of 1.0, and move keys that look like numbers.

/** A number that JavaScript would write in another way. */
class Numeral {
  /** @param {string} text */
  constructor(text) { this.text = text; }
  toString() { return this.text; }
  valueOf() { return Number(this.text); }
}

/** The members of those objects that JavaScript keeps in another order. @type {WeakMap<object, [string, any][]>} */
const written = new WeakMap();

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export const isDict = value => typeof value === 'object' && value !== null && !Array.isArray(value) && !(value instanceof Numeral);

/** @param {unknown} value @returns {number | undefined} */
export const numberOf = value => typeof value === 'number' || value instanceof Numeral ? Number(value) : undefined;

/**
 * Is Object.entries, in the order of the document.
 * @template T
 * @param {Record<string, T>} dict
 * @returns {[string, T][]}
 */
export const entriesOf = dict => written.get(dict)?.slice() ?? Object.entries(dict);

/** @param {string} text JSON that is well formed @returns {any} */
export function parse(text) {
  const tokens = /[[\]{}"]|[^\s[\]{},:"]+/g, specials = /["\\]/g;

  function next() {
    const token = tokens.exec(text)?.[0];
    if (token === undefined) throw new SyntaxError('The answer is cut short.');
    return token;
  }

  function string() {
    const from = tokens.lastIndex;
    specials.lastIndex = from;
    while (specials.exec(text)?.[0] === '\\') specials.lastIndex++;
    tokens.lastIndex = specials.lastIndex;
    return JSON.parse(text.slice(from - 1, tokens.lastIndex));
  }

  function list() {
    const items = [];
    for (let token = next(); token !== ']'; token = next()) items.push(value(token));
    return items;
  }

  function dict() {
    /** @type {[string, unknown][]} */
    const members = [];
    while (next() !== '}') members.push([string(), value(next())]);
    const object = Object.fromEntries(members);
    if (members.some(([key]) => /^\d+$/.test(key))) written.set(object, members);
    return object;
  }

  /** @param {string} token @returns {unknown} */
  function value(token) {
    if (token === '"') return string();
    if (token === '[') return list();
    if (token === '{') return dict();
    const scalar = JSON.parse(token);
    return String(scalar) === token ? scalar : new Numeral(token);
  }

  return value(next());
}

/** Writes what parse has read, indented. @param {unknown} value @param {string} margin @returns {string} */
export function stringify(value, margin = '') {
  const inner = `${margin}  `;
  /** @param {string} open @param {string[]} members @param {string} close */
  const enclose = (open, members, close) => members.length === 0 ? open + close : `${open}\n${inner}${members.join(`,\n${inner}`)}\n${margin}${close}`;
  if (Array.isArray(value)) return enclose('[', value.map(item => stringify(item, inner)), ']');
  if (!isDict(value)) return value instanceof Numeral ? value.text : JSON.stringify(value ?? null);
  const members = entriesOf(value).filter(([, member]) => member !== undefined);
  return enclose('{', members.map(([key, member]) => `${JSON.stringify(key)}: ${stringify(member, inner)}`), '}');
}

/** @param {unknown} value anything that a node sent */
export const asText = value => typeof value === 'string' ? value : stringify(value);
