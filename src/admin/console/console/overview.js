// The first page: is all well, and if not, what is to be done?

import { chart } from '../lib/chart.js';
import { h } from '../lib/dom.js';
import { compact, count, duration, number, rate, sum } from '../lib/format.js';
import { badge, heading, problem, shortener, tile } from '../lib/widgets.js';
import { landscape } from './landscape.js';
import { figures, problems, status } from './relay.js';
import { resyncs } from './resync.js';

/** @import { Page } from '../lib/shell.js' */

/** @returns {Page} */
export function openOverview() {
  const shorten = shortener(3);
  const throughput = chart('Throughput', rate);
  const lag = chart('Lag', duration);
  const allocation = chart('Allocation used', compact);

  function charts() {
    const { points } = figures;
    const times = points.map(({ at }) => at);
    const used = status.allocation.map(({ org }) => ({
      name: org,
      values: figures.allocation.map((point) => point.used[org] ?? 0),
    }));
    return h(
      'div.charts',
      {},
      throughput(times, [
        { name: 'In', values: points.map(({ received }) => received) },
        { name: 'Out', values: points.map(({ delivered }) => delivered) },
      ]),
      lag(times, [{ name: 'Longest', values: points.map((point) => point.lag_seconds) }]),
      allocation(
        figures.allocation.map(({ at }) => at),
        used,
      ),
    );
  }

  function view() {
    const found = problems();
    const listed = shorten(found, (shown) =>
      shown.map(({ state, problem: fault, title, href }) =>
        problem(fault, {
          state,
          since: fault.since,
          title: [href ? h('a', { href }, title) : title, ' ', state !== 'ok' && badge(state)],
        }),
      ),
    );
    const about = `${count(status.topics.length, 'topic')}, subscribed once, for ${count(status.destinations.length, 'destination')}.`;
    return [
      heading('Overview', about, verdict(found)),
      found.length > 0 && h('section.stack.tight', { 'aria-label': 'Problems' }, listed),
      tiles(),
      landscape(),
      charts(),
      resyncs(),
    ];
  }
  return { view };
}

/** @param {{ state: string }[]} found */
function verdict(found) {
  if (found.length > 0)
    return badge(found[0].state === 'blocked' ? 'blocked' : 'retrying', count(found.length, 'problem'));
  const paused = status.destinations.filter(({ state }) => state === 'paused').length;
  if (paused > 0) return badge('paused', `${count(paused, 'destination')} paused`);
  const isStreaming = status.topics.length > 0 && status.topics.every(({ state }) => state === 'streaming');
  return isStreaming ? badge('ok', 'All is well') : badge('connecting', 'Not streaming yet');
}

function tiles() {
  const now = figures.points.at(-1);
  /** @param {'delivered' | 'pending'} figure */
  const total = (figure) => sum(status.destinations.map((destination) => destination[figure]));
  const longest = Math.max(0, ...status.destinations.map((destination) => destination.lag_seconds));
  return h(
    'div.tiles',
    {},
    tile(
      'Received',
      rate(now?.received),
      `${number(sum(status.topics.map(({ received }) => received)))} since the start`,
    ),
    tile('Delivered', rate(now?.delivered), `${number(total('delivered'))} in all`),
    tile(
      'Waiting',
      number(total('pending')),
      longest > 0 ? `the oldest for ${duration(longest)}` : 'nobody is behind',
    ),
    tile(
      'Deliveries saved',
      number(sum(status.allocation.map(({ saved }) => saved))),
      'by fan-out, in 24 hours',
    ),
  );
}
