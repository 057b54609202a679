// A partner's AsyncAPI document, as a list of the events that it can expect.

import { download } from '../lib/actions.js';
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { shortType } from '../lib/format.js';
import { json } from '../lib/json.js';
import { button, card, disclosures, empty, heading, prose, table } from '../lib/widgets.js';
import { own } from './own.js';

/** @import { Page } from '../lib/shell.js' */
/**
 * @typedef {{ type?: string | string[], format?: string, properties?: Record<string, Schema> }} Schema
 * @typedef {{ name: string, summary: string, examples?: { payload: unknown }[], 'x-schema-id'?: string }} Message
 * @typedef {{ components: { messages: Record<string, Message>, schemas: Record<string, Schema> } }} Contract
 */

/** @returns {Page} */
export function openContract() {
  /** @type {Contract | undefined} */
  let contract;
  const row = disclosures();

  /** @param {Contract} document */
  function cards({ components: { messages, schemas } }) {
    /** @param {[string, Message]} entry */
    function entry([key, { name, summary, examples = [], 'x-schema-id': version }]) {
      const shapes = Object.entries(schemas).filter(
        ([stored]) => stored.endsWith(`.${version}.data`) || stored.endsWith(`.${version}.record`),
      );
      const body = () =>
        h(
          'div.split',
          {},
          shapes.map(([, shape]) => fields(shape)),
          h('div.stack.tight', {}, h('h3', {}, 'A made-up example'), json(examples[0].payload)),
        );
      return row(key, [h('strong', {}, shortType(name)), h('span.preview', {}, prose(summary))], body);
    }
    // Only the current versions have examples.
    const current = Object.entries(messages).filter(([, message]) => message.examples);
    const events = current.filter(([, message]) => message['x-schema-id']);
    const notices = new Map(
      current.filter(([, message]) => !message['x-schema-id']).map((one) => [one[1].name, one]),
    );
    const unknown = empty(
      'schema',
      'No schema is known yet',
      'Your events show here once the relay has seen their topics.',
    );
    return [
      card(
        'Events',
        h(
          'span.chips',
          {},
          own.topics.map((topic) => h('code', {}, topic)),
        ),
        events.length > 0 ? h('div', {}, events.map(entry)) : unknown,
      ),
      card('Notices about the stream', '', h('div', {}, [...notices.values()].map(entry))),
    ];
  }

  const save = () => download(`${own.name}.asyncapi.json`, get('/api/portal/asyncapi'));
  const about = 'Each event is a CloudEvent, delivered at least once. Fields may be added at any time.';
  return {
    load: async () => (contract ??= /** @type {Contract} */ (await get('/api/portal/asyncapi'))),
    view: () => [
      heading('Contract', about, button('AsyncAPI', save, { icon: 'download' })),
      contract && cards(contract),
    ],
  };
}

/** @param {Schema} shape */
function fields({ properties = {} }) {
  const rows = Object.entries(properties).map(([name, { type = 'any', format }]) => ({
    key: name,
    cells: [
      h('code', {}, name),
      format ??
        [type]
          .flat()
          .filter((one) => one !== 'null')
          .join(' or '),
    ],
  }));
  return table(['Field', 'Type'], rows);
}
