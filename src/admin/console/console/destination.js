// One destination, and all that an operator can do to it.

import { act, ask, download } from '../lib/actions.js';
import { get, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, duration, number, rate, words } from '../lib/format.js';
import { deadLetters } from '../lib/letters.js';
import { askReplay } from '../lib/replay.js';
import { link } from '../lib/shell.js';
import { badge, button, card, empty, heading, problem, tile } from '../lib/widgets.js';
import { destinationRate, status } from './relay.js';

/** @import { Page } from '../lib/shell.js' */
/** @import { Destination } from './relay.js' */

/** @param {string} destination @returns {Page} */
export function openDestination(destination) {
  const find = () => status.destinations.find(({ name }) => name === destination);
  const letters = deadLetters({
    list: (after) => get('/api/dead-letters', { destination, after }),
    retry: (ids) => post('/api/dead-letters/retry', { destination, ids }),
    discard: (ids) => post('/api/dead-letters/discard', { destination, ids }),
  });

  function view() {
    const part = find();
    if (!part)
      return card(
        '',
        '',
        empty(
          'send',
          `No destination is called ${destination}`,
          h('a', { href: link('/destinations') }, 'See them all'),
        ),
      );
    const { state, kind, owner, problem: fault } = part;
    return [
      heading(
        destination,
        [badge(state), ' ', [kind, owner && `owned by ${owner}`].filter(Boolean).join(', ')],
        actions(part),
      ),
      fault && problem(fault, { state, since: fault.since }),
      h(
        'div.stack.tight',
        {},
        part.jobs.map((job) => h('p.notice.busy', {}, `${words(job)}.`)),
      ),
      tiles(part),
      state !== 'removed' && share(part),
      letters.view(),
    ];
  }
  return { view, load: async () => find() && letters.load() };
}

/** @param {Destination} part */
function actions({ name: destination, state, pending }) {
  if (state === 'removed') {
    const about = `This drops its dead letters, its delivery log and its backlog of up to ${count(pending, 'event')}.`;
    const submit = () => post('/api/forget', { destination });
    return button('Forget', () =>
      ask({ title: `Forget ${destination}?`, about, verb: 'Forget', destroys: true, submit }),
    );
  }
  const resume = () => act(post('/api/resume', { destination }));
  const replay = () =>
    askReplay(
      `Replay to ${destination}`,
      'Sends its share of the journal again, beside the live events. It spends no deliveries.',
      (span) => post('/api/replay', { destination, ...span }),
    );
  return [
    (state === 'retrying' || state === 'blocked') &&
      button('Try now', resume, { icon: 'play', class: 'primary' }),
    state === 'paused'
      ? button('Resume', resume, { icon: 'play', class: 'primary' })
      : button('Pause', () => act(post('/api/pause', { destination })), { icon: 'pause' }),
    button('Replay', replay, { icon: 'again' }),
  ];
}

/** @param {Destination} part */
function tiles(part) {
  const { delivered, pending, lag_seconds: lag, failed_attempts: failed, dead_letters: letters, shed } = part;
  return h(
    'div.tiles',
    {},
    tile('Delivered', number(delivered), `${rate(destinationRate(part))} now`),
    tile('Waiting', number(pending), lag > 0 ? `the oldest for ${duration(lag)}` : 'no lag'),
    tile('Failed attempts', number(failed), 'since the start'),
    tile('Dead letters', number(letters), shed > 0 && `and ${count(shed, 'event')} shed by a full journal`),
  );
}

/** @param {Destination} part */
function share({ name: destination, topics }) {
  const tools = [
    h('a.button', { href: link('/tail', { destination }) }, 'Watch its events'),
    button(
      'AsyncAPI',
      () => download(`${destination}.asyncapi.json`, get('/api/asyncapi', { destination })),
      { icon: 'download' },
    ),
  ];
  return card(
    'Topics',
    tools,
    h(
      'p.body.chips',
      {},
      topics.map((topic) => h('code', {}, topic)),
    ),
  );
}
