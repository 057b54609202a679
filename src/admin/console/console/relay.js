// The relay's latest status and figures, which every page reads.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { link } from '../lib/shell.js';

/** @import { Schemas } from '../lib/api.js' */
/** @typedef {Schemas['Status']['destinations'][number]} Destination */
/** @typedef {Schemas['Status']['topics'][number]} Topic */

const GRAVEST_FIRST = ['blocked', 'retrying', 'waiting', 'removed', 'paused', 'connecting'];
const HOUR_MS = 3_600_000;

/** @type {Schemas['Status']} */
export let status;
/** @type {Schemas['Figures']} */
export let figures = { topic_rates: {}, destination_rates: {}, points: [], allocation: [] };

export async function load() {
  const [now, news] = await Promise.all([
    get('/api/status'),
    get('/api/history', { after: figures.points.at(-1)?.at }),
  ]);
  status = now;
  const points = latest([...figures.points, ...news.points], HOUR_MS / 2);
  figures = {
    ...news,
    points,
    allocation: latest([...figures.allocation, ...news.allocation], 24 * HOUR_MS),
  };
}

/** @template {{ at: string }} T @param {T[]} points @param {number} spanMs */
function latest(points, spanMs) {
  const from = Date.parse(points.at(-1)?.at ?? '') - spanMs;
  return points.filter(({ at }) => Date.parse(at) >= from);
}

/** @param {{ org: string, topic: string }} topic */
export const topicName = ({ org, topic }) => `${org}${topic}`;

/** @param {Topic} topic */
export const topicRate = (topic) => figures.topic_rates[topicName(topic)] ?? 0;

/** A destination may be called `constructor`. @param {Destination} destination */
export const destinationRate = ({ name }) =>
  Object.hasOwn(figures.destination_rates, name) ? figures.destination_rates[name] : 0;

/** @param {string} name */
export const destinationLink = (name) => h('a', { href: link('/destinations', { name }) }, name);

/** @template {{ state: string }} T @param {T[]} parts */
export function worstFirst(parts) {
  const rank = (/** @type {T} */ { state }) => [...GRAVEST_FIRST, state].indexOf(state);
  return parts.toSorted((a, b) => rank(a) - rank(b));
}

/** Every part that has a problem, the gravest first. */
export function problems() {
  const topics = link('/topics');
  const parts = [
    ...(status.journal ? [{ part: status.journal, title: 'Journal', href: '' }] : []),
    ...status.components.map((part) => ({ part, title: part.name, href: '' })),
    ...status.topics.map((part) => ({ part, title: topicName(part), href: topics })),
    ...status.allocation.map((part) => ({ part, title: `Allocation of ${part.org}`, href: topics })),
    ...status.resyncs.map((part) => ({ part, title: `Resync of ${topicName(part)}`, href: topics })),
    ...status.destinations.map((part) => ({
      part,
      title: part.name,
      href: link('/destinations', { name: part.name }),
    })),
  ];
  return worstFirst(
    parts.flatMap(({ part: { state, problem }, title, href }) =>
      problem ? [{ state, problem, title, href }] : [],
    ),
  );
}
