// A line chart over time. Pointing at it shows the figures of that moment.

import { h, redraw } from './dom.js';
import { clock } from './format.js';
import { card } from './widgets.js';

/** @typedef {{ name: string, values: number[] }} Series */

/** The next of 1, 2, 4, 6, 8 and 10 times a power of ten. @param {number} value */
function roundUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= value) ?? 10);
}

/** @param {string} title @param {(value: number) => string} format */
export function chart(title, format) {
  /** How far along the pointer is, from 0 to 1. @type {number | undefined} */
  let pointer;
  /** @param {PointerEvent} event */
  const point = ({ type, currentTarget, clientX }) => {
    const { left, width } = /** @type {Element} */ (currentTarget).getBoundingClientRect();
    pointer = type === 'pointerleave' ? undefined : (clientX - left) / width;
    redraw();
  };

  /** @param {string[]} times @param {Series[]} series */
  return (times, series) => {
    if (times.length === 0) return card(title, '', h('p.plot-empty.hint', {}, 'No figures yet.'));
    // A single point is drawn as a level line.
    const [first, last] = [Date.parse(times[0]), Date.parse(times[times.length - 1])];
    const xs = times.map((time) => (last > first ? (Date.parse(time) - first) / (last - first) : 1));
    const top = roundUp(Math.max(2, ...series.flatMap(({ values }) => values)));
    const found = xs.findIndex((x) => x >= (pointer ?? 1));
    const chosen = found < 0 ? xs.length - 1 : found;

    const lines = series.map(({ values }, index) => {
      const ys = values.map((value) => (100 - (100 * value) / top).toFixed(1));
      const line = `M0 ${ys[0]}${ys.map((y, at) => `L${(100 * xs[at]).toFixed(2)} ${y}`).join('')}`;
      const colour = `series-${index % 4}`;
      return [
        h('path.area', { class: colour, d: `${line}V100H0Z` }),
        h('path.line', { class: colour, d: line }),
      ];
    });
    const legend = series.map(({ name, values }, index) =>
      h('span.legend', { class: `series-${index % 4}` }, `${name} `, h('strong', {}, format(values[chosen]))),
    );
    const picture = h(
      'svg',
      {
        viewBox: '0 0 100 100',
        preserveAspectRatio: 'none',
        role: 'img',
        'aria-label': `${title} since ${clock(first)}`,
        onpointermove: point,
        onpointerleave: point,
      },
      h('path.grid', {
        d: `M0 0H100M0 50H100M0 100H100${pointer === undefined ? '' : `M${100 * xs[chosen]} 0V100`}`,
      }),
      lines,
    );
    const scale = h(
      'div.scale',
      { 'aria-hidden': 'true' },
      [top, top / 2, 0].map((value) => h('span', {}, format(value))),
    );
    const span = h(
      'div.span',
      {},
      h('span', {}, clock(first)),
      h('span', {}, pointer === undefined ? 'now' : clock(times[chosen])),
    );
    return card(title, legend, h('div.plot', {}, scale, picture, span));
  };
}
