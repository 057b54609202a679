// "Did they get it?" An event's or a record's history.

import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { clock, count, shortType } from '../lib/format.js';
import { json } from '../lib/json.js';
import { steps, timeline } from '../lib/timeline.js';
import { badge, button, card, disclosures, empty, heading, moment, shortener } from '../lib/widgets.js';
import { refresh } from '../lib/shell.js';
import { destinationLink, topicName } from './relay.js';

/** @import { Schemas } from '../lib/api.js' */
/** @import { Page } from '../lib/shell.js' */

/** With more legs than this, a trace is too large to fetch again unasked. */
const MOST_LIVE_LEGS = 2000;
const MOST_NAMES = 10;

/** @param {Record<string, string>} query @returns {Page} */
export function openTrace({ id = '' }) {
  /** @type {Schemas['History'] | undefined} */
  let history;
  let isWanted = Boolean(id);
  const row = disclosures();
  const shorten = shortener(20);

  /** @param {Schemas['TracedEvent']} traced @param {number} index */
  function entry(traced, index) {
    const { type, arrived, erased, event, destinations: legs, raw_payload: raw } = traced;
    const states = ['dead_lettered', 'withheld', 'shed', 'pending', 'delivered'].map((state) => {
      const total = legs.filter((leg) => leg.state === state).length;
      return total > 0 && badge(state, `${total} ${state.replace('_', '-')}`);
    });
    const summary = [
      h('strong', {}, shortType(type)),
      h('span.preview', {}, topicName(traced)),
      erased && badge('erased'),
      states,
      moment(arrived),
    ];
    const body = () => {
      // In a long list, what went wrong comes first.
      const ordered =
        legs.length > 20 ? [legs.filter(isTroubled), legs.filter((leg) => !isTroubled(leg))] : [legs];
      const all = ordered.flatMap((some, part) => steps(arrived, some, destinationLink).slice(part));
      const left = [
        shorten(all, timeline),
        passedOver(legs, 'not_selected', 'Not in the share of'),
        passedOver(legs, 'before_start', 'Before the start of'),
      ];
      return h(
        'div.split',
        {},
        h('div', {}, left),
        h(
          'div.stack.tight',
          {},
          json(event),
          raw && [h('h3', {}, 'Undecodable bytes, in Base64'), h('pre', {}, raw)],
        ),
      );
    };
    return row(String(event.sequence), summary, body, index === 0);
  }

  function result() {
    if (!id)
      return card(
        '',
        '',
        empty(
          'search',
          'Did they get it?',
          'Press ',
          h('kbd', {}, '/'),
          ' and paste an event ID, or a record ID of 15 or 18 characters.',
        ),
      );
    if (!history) return undefined;
    const { events, truncated, journal_from: from } = history;
    if (events.length === 0) {
      const reach = from ? `The journal reaches back to ${clock(from)}.` : 'The journal is empty.';
      return card(
        '',
        '',
        empty(
          'search',
          'The journal has nothing under this ID',
          `${reach} A 15-character record ID must have its exact letter case.`,
        ),
      );
    }
    const again = !isWanted && button('Refresh', () => ((isWanted = true), refresh()), { icon: 'again' });
    return card(
      `${truncated ? 'The latest ' : ''}${count(events.length, 'event')}`,
      again,
      h('div', {}, events.toReversed().map(entry)),
    );
  }

  return {
    async load() {
      if (!isWanted) return;
      history = await get('/api/trace', { id });
      isWanted = history.events.flatMap((event) => event.destinations).length <= MOST_LIVE_LEGS;
    },
    view: () => [
      heading('Trace', id ? h('code', {}, id) : 'When an event arrived, and what each destination answered.'),
      result(),
    ],
  };
}

/** @param {Schemas['Leg']} leg */
const isTroubled = (leg) => leg.state !== 'delivered';

/** @param {Schemas['Leg'][]} legs @param {string} state @param {string} lead */
function passedOver(legs, state, lead) {
  const names = legs.filter((leg) => leg.state === state).map((leg) => leg.name);
  const others = names.length > MOST_NAMES ? ` and ${count(names.length - MOST_NAMES, 'other')}` : '';
  return names.length > 0 && h('p.hint', {}, `${lead} ${names.slice(0, MOST_NAMES).join(', ')}${others}.`);
}
