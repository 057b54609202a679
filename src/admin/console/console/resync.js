// Starting resyncs, and following them.

import { ask } from '../lib/actions.js';
import { post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { number } from '../lib/format.js';
import { instant, sinceField } from '../lib/replay.js';
import { badge, bar, button, card, field, select, table } from '../lib/widgets.js';
import { status, topicName } from './relay.js';

/** @import { Topic } from './relay.js' */

const SCOPES = [
  ['since', 'What has changed since a time'],
  ['all', 'Every record'],
  ['ids', 'Some records, by ID'],
];

/** @param {Topic} part */
export function askResync(part) {
  const { org, topic } = part;
  const takers = status.destinations.filter(({ topics }) => topics.includes(topicName(part)));
  const audiences = [['', 'All its destinations'], ...takers.map(({ name }) => [name, name])];
  const since = sinceField('Since');
  let chosen = 'since';
  /** @param {{ target: HTMLSelectElement }} event */
  const onchange = ({ target }) => (chosen = target.value);
  ask({
    title: `Resync ${topic}`,
    about: 'Reads from the org again, which spends API calls and no event deliveries.',
    verb: 'Resync',
    fields: () => [
      field('What to read', select({ name: 'scope', onchange }, SCOPES)),
      chosen === 'since' && since,
      chosen === 'ids' &&
        field(
          'Record IDs',
          h('textarea', { name: 'ids', required: true, rows: 3 }),
          'With commas, spaces or lines between.',
        ),
      field('Send to', select({ name: 'to' }, audiences)),
    ],
    async submit(values) {
      const scope = values.since
        ? { since: instant(values.since) }
        : values.ids
          ? { ids: values.ids.split(/[\s,;]+/) }
          : 'all';
      await post('/api/resync', { org, topic, scope, to: values.to || null });
      return { message: `Started a resync of ${topic}.` };
    },
  });
}

export function resyncs() {
  const rows = status.resyncs.map(({ id, org, topic, entity, cause, to, read, total, state }) => {
    const cancel = () =>
      ask({
        title: `Stop the resync of ${topic}?`,
        about: 'If it was recovering missed changes, consumers get a loss notice.',
        verb: 'Stop it',
        destroys: true,
        submit: () => post('/api/resync/cancel', { org, topic, id }),
      });
    const progress = h(
      'div',
      {},
      `${number(read)}${total ? ` of ${number(total)}` : ''} read`,
      bar('Records read', read, total),
    );
    const cells = [
      topicName({ org, topic }),
      entity ?? 'All',
      cause,
      to ?? 'Everyone',
      badge(state),
      progress,
      button('Stop', cancel),
    ];
    return { key: `${id} ${entity}`, cells };
  });
  return (
    rows.length > 0 &&
    card('Resyncs', '', table(['Topic', 'Object', 'Cause', 'For', 'State', 'Progress', '#'], rows))
  );
}
