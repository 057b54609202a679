// Each org's topics, and what they cost of its allocation.

import { h } from '../lib/dom.js';
import { duration, number, rate, sum } from '../lib/format.js';
import { link } from '../lib/shell.js';
import { age, badge, bar, button, card, empty, heading, problem, table, tile, tone } from '../lib/widgets.js';
import { status, topicName, topicRate } from './relay.js';
import { askResync, resyncs } from './resync.js';

/** @import { Schemas } from '../lib/api.js' */
/** @import { Page } from '../lib/shell.js' */

const COLUMNS = [
  'Topic',
  'State',
  '#Rate',
  '#Received',
  '#Repeats',
  '#In 24 hours',
  '#Position',
  '#Destinations',
  '#',
];

/** @returns {Page} */
export function openTopics() {
  return {
    view() {
      const orgs = [...new Set(status.topics.map(({ org }) => org))];
      return [
        heading('Topics', 'Each is subscribed once, however many destinations take it.'),
        resyncs(),
        orgs.map(orgCard),
        orgs.length === 0 &&
          card(
            '',
            '',
            empty('cloud', 'No topic is subscribed', 'Topics show here once the relay has its journal open.'),
          ),
      ];
    },
  };
}

/** @param {string} org */
function orgCard(org) {
  const topics = status.topics.filter((topic) => topic.org === org);
  const allocation = status.allocation.find((one) => one.org === org);
  const rows = topics.map((part) => {
    const { topic, state, received, duplicates, position_age_seconds: position } = part;
    const takers = status.destinations.filter((destination) =>
      destination.topics.includes(topicName(part)),
    ).length;
    const cells = [
      h('a', { href: link('/tail', { topic }), title: 'Watch its events' }, topic),
      badge(state),
      rate(topicRate(part)),
      number(received),
      number(duplicates),
      number(allocation?.ours[topic] ?? 0),
      h(
        'span',
        { title: 'Salesforce forgets a position after 72 hours' },
        typeof position === 'number' ? `${duration(position)} old` : 'none yet',
      ),
      h('a', { href: link('/destinations', { filter: topicName(part) }) }, number(takers)),
      // Salesforce does not store custom platform events.
      !/__e$/i.test(topic) && button('Resync', () => askResync(part), { 'aria-label': `Resync ${topic}` }),
    ];
    return { key: topic, cells };
  });
  const troubles = [...topics, ...(allocation ? [{ ...allocation, topic: 'Allocation' }] : [])].flatMap(
    ({ topic, state, problem: fault }) =>
      fault ? [problem(fault, { state, title: topic, since: fault.since })] : [],
  );
  return card(
    `Salesforce · ${org}`,
    '',
    troubles.length > 0 && h('div.body', {}, troubles),
    allocation && forecast(allocation),
    table(COLUMNS, rows),
  );
}

/** @param {Schemas['Status']['allocation'][number]} allocation */
function forecast({ ours, saved, used, limit, runs_out: runsOut, problem: fault, state }) {
  const meter = limit
    ? [`of ${number(limit)}`, bar('Allocation used', used ?? 0, limit, fault ? tone(state) : '')]
    : 'Salesforce has not said';
  return h(
    'div.tiles',
    {},
    tile('The org has used', typeof used === 'number' ? number(used) : '–', meter),
    tile('The relay has used', number(sum(Object.values(ours))), 'deliveries in 24 hours'),
    tile('Fan-out has saved', number(saved), 'deliveries in 24 hours'),
    tile('The allocation runs out', runsOut ? age(runsOut) : limit ? 'Never' : '–', 'at the present rate'),
  );
}
