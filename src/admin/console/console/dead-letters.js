// Which destinations have dead letters. Each one's own page lists them.

import { act } from '../lib/actions.js';
import { post } from '../lib/api.js';
import { number } from '../lib/format.js';
import { badge, button, card, empty, heading, shortener, table } from '../lib/widgets.js';
import { destinationLink, status } from './relay.js';

/** @import { Page } from '../lib/shell.js' */
/** @import { Destination } from './relay.js' */

/** @returns {Page} */
export function openDeadLetters() {
  const shorten = shortener(50);
  function view() {
    const holders = status.destinations
      .filter((part) => part.dead_letters > 0)
      .toSorted((a, b) => b.dead_letters - a.dead_letters);
    const list = shorten(holders, (shown) =>
      table(['Destination', 'State', 'Owner', '#Dead letters', '#'], shown.map(row)),
    );
    return [
      heading('Dead letters', 'Events that a destination could not take. Open a destination to see why.'),
      card(
        '',
        '',
        holders.length > 0
          ? list
          : empty('check', 'No dead letters', 'Every event has been delivered, or still waits for its turn.'),
      ),
    ];
  }
  return { view };
}

/** @param {Destination} part */
function row({ name: destination, state, owner, dead_letters: letters }) {
  const retry = button('Retry all', () => act(post('/api/dead-letters/retry', { destination, ids: [] })), {
    icon: 'again',
  });
  return {
    key: destination,
    cells: [
      destinationLink(destination),
      badge(state),
      owner ?? '–',
      number(letters),
      state !== 'removed' && retry,
    ],
  };
}
