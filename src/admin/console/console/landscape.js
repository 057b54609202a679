// Orgs, relay and destinations. Each arrow starts at the relay, which opens every connection, and the
// dashes move with the events.

import { h } from '../lib/dom.js';
import { bytes, compact, count, rate, words } from '../lib/format.js';
import { icon } from '../lib/icons.js';
import { link } from '../lib/shell.js';
import { badge, bar, card, tone } from '../lib/widgets.js';
import { destinationRate, status, topicRate, worstFirst } from './relay.js';

/** @import { Child } from '../lib/dom.js' */
/** @typedef {{ view: Child, height: number, wire?: { state: string, perSecond: number } }} Row */

const MOST_NODES = 7;
/** Rows have fixed heights, in pixels, so that the wires need no measuring. */
const [NODE, LABEL] = [62, 28];

/** @param {{ name: string, href: string, state: string, perSecond: number, note: string }} node @returns {Row} */
function node({ name, href, state, perSecond, note }) {
  const text = [
    h('strong', {}, name),
    h('small', {}, h('em', {}, state === 'ok' ? 'OK' : words(state)), note && ` · ${note}`),
  ];
  const view = h(
    'a.node',
    { href, class: tone(state), title: name },
    h('span', {}, text),
    h('b', {}, rate(perSecond)),
  );
  return { view, height: NODE, wire: { state, perSecond } };
}

/** @param {Child[]} text @returns {Row} */
const label = (...text) => ({ view: h('p.label', {}, text), height: LABEL });

/** The parts that fit, in their usual order. The troubled are the last to be left out. @template {{ state: string }} T @param {T[]} parts */
function fitting(parts) {
  const shown = new Set(worstFirst(parts).slice(0, MOST_NODES));
  return parts.filter((part) => shown.has(part));
}

/** @param {unknown[]} parts @param {string} noun @param {string} path */
const rest = (parts, noun, path) =>
  parts.length > MOST_NODES
    ? [label(h('a', { href: link(path) }, `and ${count(parts.length - MOST_NODES, `more ${noun}`)}`))]
    : [];

function topicRows() {
  const rows = fitting(status.topics).flatMap((topic, index, shown) => {
    const name = topic.topic.split('/').at(-1) ?? '';
    const own = node({
      name,
      href: link('/topics'),
      state: topic.state,
      perSecond: topicRate(topic),
      note: `${compact(topic.received)} received`,
    });
    return shown[index - 1]?.org === topic.org
      ? [own]
      : [label(icon('cloud'), `Salesforce · ${topic.org}`), own];
  });
  return rows.length > 0
    ? [...rows, ...rest(status.topics, 'topic', '/topics')]
    : [label('No topic is subscribed')];
}

function destinationRows() {
  const rows = fitting(status.destinations).map((destination) => {
    const { name, state, kind, pending } = destination;
    const note = pending > 0 ? `${compact(pending)} waiting` : kind;
    return node({
      name,
      href: link('/destinations', { name }),
      state,
      perSecond: destinationRate(destination),
      note,
    });
  });
  return [
    label(icon('send'), rows.length > 0 ? 'Destinations' : 'No destination yet'),
    ...rows,
    ...rest(status.destinations, 'destination', '/destinations'),
  ];
}

/** @param {Row[]} rows @param {'in' | 'out'} side @param {string} verb */
function half(rows, side, verb) {
  let height = 0;
  const middles = rows.map((row) => (height += row.height) - row.height / 2);
  const hub = (height + LABEL) / 2;
  const wires = rows.map(({ wire }, index) => {
    if (!wire) return undefined;
    const [from, to] = side === 'in' ? [middles[index], hub] : [hub, middles[index]];
    const d = `M0 ${from}H8C55 ${from} 45 ${to} 92 ${to}H100`;
    return [
      h('path.wire', { d, class: tone(wire.state) }),
      wire.perSecond > 0 && h('path.flow', { d, class: tone(wire.state) }),
    ];
  });
  const picture = h(
    'svg',
    {
      viewBox: `0 0 100 ${height}`,
      preserveAspectRatio: 'none',
      '--height': `${height}px`,
      'aria-hidden': 'true',
    },
    wires,
  );
  return [
    h(
      'div.nodes',
      { class: side },
      rows.map((row) => h('div', { '--height': `${row.height}px` }, row.view)),
    ),
    h('div.wires', { class: side }, picture, h('small', {}, verb)),
  ];
}

export function landscape() {
  const { journal } = status;
  const hub = h(
    'div.hub',
    {},
    icon('relay'),
    h('strong', {}, 'sfrelay'),
    journal && [
      badge(journal.state),
      bar('Journal size', journal.bytes, journal.max_bytes),
      h('small', {}, `${compact(journal.events)} events in the journal`),
      h('small', {}, `${bytes(journal.bytes)} of ${bytes(journal.max_bytes)}`),
    ],
  );
  const parts = [
    half(topicRows(), 'in', 'subscribes'),
    hub,
    half(destinationRows(), 'out', 'delivers').toReversed(),
  ];
  return card(
    'Landscape',
    h('small', {}, 'Arrows start at whoever opens the connection'),
    h('div.landscape', {}, parts),
  );
}
