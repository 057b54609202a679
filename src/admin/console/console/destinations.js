// The list of destinations, the troubled first.

import { h, redraw } from '../lib/dom.js';
import { count, duration, number, rate } from '../lib/format.js';
import { badge, card, empty, heading, shortener, table } from '../lib/widgets.js';
import { destinationLink, destinationRate, status, worstFirst } from './relay.js';

/** @import { Page } from '../lib/shell.js' */
/** @import { Destination } from './relay.js' */

const COLUMNS = [
  'Name',
  'State',
  'Kind',
  'Owner',
  '#Rate',
  '#Waiting',
  '#Lag',
  '#Delivered',
  '#Dead letters',
];

/** @param {Record<string, string>} query @returns {Page} */
export function openDestinations({ filter: initial = '' }) {
  let filter = initial;
  const shorten = shortener(50);
  /** @param {{ target: HTMLInputElement }} event */
  const oninput = ({ target }) => {
    filter = target.value;
    redraw();
  };
  /** @param {Destination} destination */
  function matches({ name, state, kind, owner, topics }) {
    const text = [name, state, kind, owner, ...topics].join(' ').toLowerCase();
    return filter
      .toLowerCase()
      .split(/\s+/)
      .every((word) => text.includes(word));
  }

  function view() {
    const found = worstFirst(status.destinations.filter(matches));
    const input = h('input', {
      type: 'search',
      value: initial,
      oninput,
      'aria-label': 'Filter',
      placeholder: 'Name, state, owner or topic',
    });
    const nothing = filter
      ? empty('search', 'Nothing matches', 'The filter looks at name, state, kind, owner and topics.')
      : empty(
          'send',
          'No destination yet',
          'Add one under ',
          h('code', {}, 'destinations'),
          ' in the configuration. The relay takes it up by itself.',
        );
    return [
      heading('Destinations', 'Each is fed from the journal at its own pace.'),
      card(
        count(found.length, 'destination'),
        input,
        found.length > 0 ? shorten(found, (shown) => table(COLUMNS, shown.map(row))) : nothing,
      ),
    ];
  }
  return { view };
}

/** @param {Destination} destination */
function row(destination) {
  const {
    name,
    state,
    kind,
    owner,
    pending,
    lag_seconds: lag,
    delivered,
    dead_letters: letters,
  } = destination;
  const figures = [rate(destinationRate(destination)), number(pending), duration(lag), number(delivered)];
  const dead = letters > 0 ? badge('dead_lettered', number(letters)) : '0';
  return {
    key: name,
    cells: [destinationLink(name), badge(state), kind || '–', owner ?? '–', ...figures, dead],
  };
}
