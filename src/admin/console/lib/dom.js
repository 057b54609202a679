// Describes a page as plain data, and patches the document to match. Patching in place keeps focus,
// selection and scrolling through every refresh. A string only ever becomes a text node.

/**
 * @typedef {{ tag: string, props: Props, children: Item[] }} Tree
 * @typedef {Tree | string} Item
 * @typedef {Item | number | false | null | undefined | Children} Child
 * @typedef {{ flat: unknown, length: number, [index: number]: Child }} Children
 * @typedef {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} Props
 */

const SVG_TAGS = new Set(['svg', 'path']);
/** @type {WeakMap<Node, Props>} */
const applied = new WeakMap();

/**
 * @param {string} selector A tag and its classes, such as `p.hint`.
 * @param {Props} props Attributes, listeners such as `onclick`, and a `key` that tells siblings apart.
 * @param {Child[]} children
 * @returns {Tree}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split('.');
  const names = [...classes, props.class].filter(Boolean).join(' ');
  return { tag, props: { ...props, class: names || null }, children: flatten(children) };
}

/** @param {Child[]} children @returns {Item[]} */
function flatten(children) {
  const flat = /** @type {(Item | number | false | null | undefined)[]} */ (
    /** @type {unknown[]} */ (children).flat(Infinity)
  );
  // What is left out keeps its place, so that its siblings keep theirs.
  return flat.map((child) => (typeof child === 'number' ? String(child) : child || ''));
}

/** @param {Element} parent @param {Child[]} children */
export function render(parent, ...children) {
  const old = [...parent.childNodes];
  const keyed = new Map(old.map((node) => [applied.get(node)?.key, node]));
  const unkeyed = old.filter((node) => applied.get(node)?.key === undefined).values();
  const nodes = flatten(children).map((item) => {
    const key = typeof item === 'string' ? undefined : item.props.key;
    const node = key === undefined ? unkeyed.next().value : keyed.get(key);
    keyed.delete(key);
    return patch(node, item);
  });
  const kept = new Set(nodes);
  for (const node of old) if (!kept.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {ChildNode | undefined} node @param {Item} item @returns {ChildNode} */
function patch(node, item) {
  if (typeof item === 'string') {
    if (!(node instanceof Text)) return new Text(item);
    if (node.data !== item) node.data = item;
    return node;
  }
  const element = node instanceof Element && node.localName === item.tag ? node : create(item.tag);
  const before = applied.get(element) ?? {};
  for (const name of Object.keys({ ...before, ...item.props })) {
    if (name !== 'key' && before[name] !== item.props[name]) assign(element, name, item.props[name]);
  }
  applied.set(element, item.props);
  render(element, item.children);
  return element;
}

/** @param {string} tag */
function create(tag) {
  return SVG_TAGS.has(tag)
    ? document.createElementNS('http://www.w3.org/2000/svg', tag)
    : document.createElement(tag);
}

/** @param {Element} element @param {string} name @param {Props[string]} value */
function assign(element, name, value) {
  if (name.startsWith('on')) Reflect.set(element, name, value || null);
  // The content security policy forbids the style attribute.
  else if (name.startsWith('--'))
    /** @type {HTMLElement} */ (element).style.setProperty(name, String(value ?? ''));
  else if (value === false || value === null || value === undefined) element.removeAttribute(name);
  else element.setAttribute(name, value === true ? '' : String(value));
}

let draw = () => {};

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
}

export function redraw() {
  draw();
}
