// Schema changes and whom they affect, and each event's present fields.

import { download } from '../lib/actions.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { age, badge, button, card, disclosures, empty, heading, shortener, table } from '../lib/widgets.js';
import { destinationLink, topicName } from './relay.js';

/** @import { Schemas } from '../lib/api.js' */
/** @import { Page } from '../lib/shell.js' */

/** Schemas seldom change, and the list is costly with many destinations. */
const FRESH_MS = 10_000;

/** @returns {Page} */
export function openSchemas() {
  /** @type {Schemas['Lineage'][] | undefined} */
  let schemas;
  let loaded = 0;
  const row = disclosures();
  const shorten = shortener(20);

  /** @param {{ event: Schemas['Lineage'], version: Schemas['Version'] }} change @param {number} index */
  function change({ event, version }, index) {
    const { added, removed, retyped, affects } = version;
    const lists = Object.entries({ Removed: removed, Retyped: retyped, Added: added }).filter(
      ([, names]) => names.length > 0,
    );
    const gist = lists.map(([verb, names]) => `${names.length} ${verb.toLowerCase()}`).join(', ');
    const summary = [
      badge(version.class),
      h('strong', {}, event.name),
      h('span.preview', {}, `${gist} · affects ${count(affects.length, 'destination')}`),
      age(version.first_seen),
    ];
    const rows = affects
      .toSorted((a, b) => a.class.localeCompare(b.class))
      .map(({ destination, owner, class: kind }) => ({
        key: destination,
        cells: [destinationLink(destination), owner ?? '–', badge(kind)],
      }));
    const body = () => [
      lists.map(([verb, names]) =>
        h(
          'p.chips',
          {},
          h('strong', {}, verb),
          names.map((name) => h('code', {}, name)),
        ),
      ),
      rows.length > 0
        ? shorten(rows, (shown) => table(['Destination', 'Owner', 'For it'], shown))
        : h('p.hint', {}, 'No destination sees these fields.'),
    ];
    return row(`${topicName(event)} ${version.schema_id}`, summary, body, index === 0);
  }

  /** @param {Schemas['Lineage']} event */
  function fields(event) {
    const figures = h(
      'small',
      {},
      `${count(event.fields.length, 'field')}, ${count(event.versions.length, 'version')}`,
    );
    const rows = () =>
      event.fields.map(({ name, type, members = [] }) => ({
        key: name,
        cells: [
          h('code', {}, name),
          type.replaceAll('_', ' '),
          members.map((member) => member.name).join(', '),
        ],
      }));
    const summary = [h('strong', {}, event.name), h('span.preview', {}, topicName(event)), figures];
    return row(`${topicName(event)} ${event.name}`, summary, () => table(['Field', 'Type', 'Parts'], rows()));
  }

  /** @param {Schemas['Lineage'][]} events */
  function cards(events) {
    const changes = events
      .flatMap((event) => event.versions.map((version) => ({ event, version })))
      .filter(({ version }) => version.class === 'safe' || version.class === 'breaking')
      .toSorted((a, b) => b.version.first_seen.localeCompare(a.version.first_seen));
    const steady = empty(
      'check',
      'No schema has changed',
      'When a field is added, removed or retyped in the org, you will see here whom it affects.',
    );
    const unknown = empty(
      'schema',
      'No schema yet',
      'The relay learns a topic’s schema when it subscribes, and a channel’s from its events.',
    );
    return [
      card('Changes', '', changes.length > 0 ? h('div', {}, changes.map(change)) : steady),
      card('Events', '', events.length > 0 ? h('div', {}, events.map(fields)) : unknown),
    ];
  }

  const contract = button('AsyncAPI', () => download('sfrelay.asyncapi.json', get('/api/asyncapi')), {
    icon: 'download',
  });
  return {
    async load() {
      if (Date.now() - loaded > FRESH_MS)
        [schemas, loaded] = [(await get('/api/schemas')).schemas, Date.now()];
    },
    view: () => [
      heading(
        'Schemas',
        'An added field is safe. A removed, renamed or retyped one can break consumers.',
        contract,
      ),
      schemas && cards(schemas),
    ],
  };
}
