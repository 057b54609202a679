// Events as they are journaled.

import { faultOf, get } from '../lib/api.js';
import { h, redraw } from '../lib/dom.js';
import { count, shortType } from '../lib/format.js';
import { json } from '../lib/json.js';
import { link } from '../lib/shell.js';
import { badge, button, card, disclosures, empty, heading, moment, problem, select } from '../lib/widgets.js';
import { status } from './relay.js';

/** @import { Child } from '../lib/dom.js' */
/** @import { Page } from '../lib/shell.js' */

const MOST_SHOWN = 100;
/** Further behind than this, it skips ahead: nobody reads that fast. */
const MOST_BEHIND = 500;
const PAUSE_MS = 400;

/** The first values that tell one event from another. @param {unknown} data */
function preview(data) {
  const values = Object.entries(Object(data).fields ?? data ?? {});
  const telling = values.filter(([name, value]) => value !== null && !/^(Created|LastModified)/.test(name));
  return telling
    .slice(0, 8)
    .map(([name, value]) => `${name}: ${JSON.stringify(value).slice(0, 60)}`)
    .join(' · ');
}

/** @param {Record<string, string>} query @returns {Page} */
export function openTail(query) {
  const { topic, destination } = query;
  /** Newest first. @type {Record<string, unknown>[]} */
  let events = [];
  /** @type {Child} */
  let refusal;
  let [isFollowing, isPaused, hasLeft, skipped] = [false, false, false, 0];
  const row = disclosures();

  /** @param {number} after */
  async function follow(after) {
    if (hasLeft) return;
    let next = after;
    try {
      const page =
        isPaused || document.hidden ? undefined : await get('/api/tail', { after, topic, destination });
      if (page && !isPaused) {
        events = [...page.events.toReversed(), ...events].slice(0, MOST_SHOWN);
        next = page.head - page.next > MOST_BEHIND ? page.head - MOST_SHOWN : page.next;
        [skipped, refusal] = [skipped + next - page.next, undefined];
        redraw();
      }
    } catch (error) {
      refusal = problem(faultOf(error));
    }
    setTimeout(() => follow(next), refusal ? 5 * PAUSE_MS : PAUSE_MS);
  }

  /** @param {boolean} paused */
  function pause(paused) {
    isPaused = paused;
    redraw();
  }

  /** @param {Record<string, unknown>} event */
  function entry(event) {
    const { id, type, subject, sequence, recordedtime, data } = event;
    const summary = [
      h('strong', {}, shortType(String(type))),
      typeof subject === 'string' && h('code', {}, subject),
      h('span.preview', {}, preview(data)),
      moment(String(recordedtime)),
    ];
    return row(String(sequence), summary, () => [
      json(event),
      h('div.actions', {}, h('a.button', { href: link('/trace', { id }) }, 'Trace this event')),
    ]);
  }

  /** @param {string} name @param {string} all @param {string[]} choices */
  function chooser(name, all, choices) {
    /** @param {{ target: HTMLSelectElement }} event */
    const onchange = ({ target }) => (location.hash = link('/tail', { ...query, [name]: target.value }));
    return select(
      { 'aria-label': name, onchange },
      [['', all], ...[...new Set(choices)].map((choice) => [choice, choice])],
      query[name],
    );
  }

  function view() {
    const tools = [
      chooser(
        'topic',
        'All topics',
        status.topics.map((part) => part.topic),
      ),
      chooser(
        'destination',
        'As journaled',
        status.destinations.filter(({ state }) => state !== 'removed').map(({ name }) => name),
      ),
      button(isPaused ? 'Follow' : 'Hold', () => pause(!isPaused), { icon: isPaused ? 'play' : 'pause' }),
    ];
    // Rows must not move away from someone who has begun to read one.
    const list = h('div', { onclick: () => pause(true) }, events.map(entry));
    const state = [
      isPaused ? badge('paused', 'Held') : badge('streaming', 'Live'),
      skipped > 0 && h('small', {}, ` Skipped ${count(skipped, 'event')} to keep up`),
    ];
    return [
      heading(
        'Live tail',
        destination
          ? `Events as ${destination} gets them.`
          : 'Events as they are journaled. Watching spends no deliveries.',
      ),
      refusal,
      card(
        state,
        tools,
        events.length > 0
          ? list
          : empty(
              'pulse',
              'Waiting for events',
              'Publish an event or change a record in the org, and it shows here.',
            ),
      ),
    ];
  }

  return {
    view,
    leave: () => (hasLeft = true),
    async load() {
      if (!isFollowing) void follow(Math.max(0, (status.journal?.head ?? 0) - MOST_SHOWN));
      isFollowing = true;
    },
  };
}
