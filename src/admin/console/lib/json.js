// JSON, indented and coloured.

import { h } from './dom.js';

const TOKEN = /("(?:[^"\\]|\\.)*":?)/;
/** Beyond this, colour would take too many elements. */
const MOST_COLOURED = 100_000;

/** An event's data is put before most of its attributes. @param {unknown} value */
export function json(value) {
  const { type, id, data } = Object(value);
  const text = JSON.stringify({ type, id, data, ...Object(value) }, null, 2);
  const parts = text.length > MOST_COLOURED ? [text] : text.split(TOKEN);
  const coloured = parts.map((part, index) =>
    index % 2 ? h('span', { class: part.endsWith(':') ? 'key' : 'text' }, part) : part,
  );
  return h('pre.json', { tabindex: 0 }, coloured);
}
