// A partner's first page: its state, and what was sent to it.

import { act } from '../lib/actions.js';
import { get, post } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { count, shortType } from '../lib/format.js';
import { json } from '../lib/json.js';
import { askReplay } from '../lib/replay.js';
import { link } from '../lib/shell.js';
import { steps, timeline } from '../lib/timeline.js';
import { badge, button, card, disclosures, empty, heading, moment, problem } from '../lib/widgets.js';
import { own } from './own.js';

/** @import { Schemas } from '../lib/api.js' */
/** @import { Page } from '../lib/shell.js' */

async function sendTest() {
  const { id } = await post('/api/portal/test', {});
  location.hash = link('/', { id });
  return { message: 'A test event is on its way.' };
}

const replay = () =>
  askReplay(
    'Replay events',
    'Sends your events of this time again, with the same IDs, beside the live ones.',
    (span) => post('/api/portal/replay', span),
  );

/** @param {Record<string, string>} query @returns {Page} */
export function openDeliveries({ id }) {
  /** @type {Schemas['PartnerDelivery'][] | undefined} */
  let deliveries;
  let isHeld = false;
  const row = disclosures();

  /** @param {Schemas['PartnerDelivery']} delivery @param {number} index */
  function entry({ id: eventId, type, arrived, event, outcome }, index) {
    const attempts = outcome.attempts > 1 && h('small', {}, count(outcome.attempts, 'attempt'));
    const summary = [
      badge(outcome.state),
      h('strong', {}, shortType(type)),
      h('span.preview', {}, String(event.subject ?? eventId)),
      attempts,
      moment(arrived),
    ];
    const body = () => h('div.split', {}, timeline(steps(arrived, [outcome], () => '')), json(event));
    return row(String(event.sequence), summary, body, Boolean(id) && index === 0);
  }

  /** @param {Schemas['PartnerDelivery'][]} found */
  function list(found) {
    if (id) {
      const nothing = empty(
        'search',
        'You have no event under this ID',
        'It may be older than what the relay keeps, or outside your share.',
      );
      return card(
        h('code', {}, id),
        h('a', { href: link('/') }, 'Show the latest'),
        found.length > 0 ? h('div', {}, found.map(entry)) : nothing,
      );
    }
    const nothing = empty(
      'send',
      'Nothing has been sent yet',
      'Send a test event to see that your endpoint works.',
    );
    return card(
      'Latest events',
      isHeld && h('small', {}, 'Held while you read'),
      found.length > 0 ? h('div', {}, found.map(entry)) : nothing,
    );
  }

  function view() {
    const { name, state, target, delivered, problem: fault, problem_since: since, resending } = own;
    const actions = [
      button('Replay', replay, { icon: 'again' }),
      button('Send a test event', () => act(sendTest()), { icon: 'send', class: 'primary' }),
    ];
    return [
      heading(name, [badge(state), ` ${count(delivered, 'event')} delivered to ${target}`], actions),
      fault && problem(fault, { state, since }),
      state === 'paused' &&
        h('p.notice.quiet', {}, 'The relay’s operator has paused your deliveries. Your events wait for you.'),
      resending && h('p.notice.busy', {}, 'Events are being sent again.'),
      deliveries && list(deliveries),
    ];
  }

  return {
    view,
    async load() {
      // Rows must not move away from someone who has begun to read one.
      isHeld = !id && document.querySelector('details[open]') !== null;
      if (!isHeld) deliveries = (await get('/api/portal/deliveries', { id })).deliveries;
    },
  };
}
