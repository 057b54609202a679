// One destination's dead letters, for its operator or its partner.

import { act, ask } from './actions.js';
import { h } from './dom.js';
import { count, shortType } from './format.js';
import { json } from './json.js';
import { refresh } from './shell.js';
import { age, badge, button, card, disclosures, empty, problem } from './widgets.js';

/** @import { Outcome } from './actions.js' */
/** @import { Schemas } from './api.js' */

/**
 * @param {object} source An empty list of IDs means all.
 * @param {(after?: number) => Promise<Schemas['DeadLetterPage']>} source.list
 * @param {(ids: string[]) => Outcome} source.retry
 * @param {(ids: string[]) => Outcome} [source.discard]
 */
export function deadLetters({ list, retry, discard }) {
  /** @type {Schemas['DeadLetterPage'] | undefined} */
  let page;
  /** Where each page after the first begins, up to the present one. @type {number[]} */
  const trail = [];
  const row = disclosures();

  /** @param {string} which @param {string[]} ids */
  const buttons = (which, ids) => [
    button(`Retry ${which}`, () => act(retry(ids)), { icon: 'again' }),
    discard &&
      button(`Discard ${which}`, () =>
        ask({
          title: `Discard ${ids.length ? 'this dead letter' : 'all dead letters'}?`,
          about: 'This cannot be undone. The delivery log still shows what was dead-lettered.',
          verb: 'Discard',
          destroys: true,
          submit: () => discard(ids),
        }),
      ),
  ];

  /** @param {Schemas['ListedDeadLetter']} letter */
  function entry({ id, offset, type, at, attempts, reason, reply, withheld, event }) {
    const state = withheld ? 'withheld' : 'dead_lettered';
    const summary = [
      badge(state),
      h('strong', {}, shortType(type)),
      h('span.preview', {}, reason.message),
      age(at),
    ];
    return row(String(offset), summary, () => [
      problem(reason, {
        state,
        title: withheld ? 'The filter could not judge it' : `Given up after ${count(attempts, 'attempt')}`,
      }),
      h('div.actions', {}, buttons('this', [id])),
      reply && [h('h3', {}, 'Last reply'), h('pre.reply', { tabindex: 0 }, reply)],
      h('h3', {}, 'Event'),
      json(event),
    ]);
  }

  /** @param {string} label @param {boolean} isPossible @param {() => void} move */
  const turn = (label, isPossible, move) =>
    button(label, () => (move(), refresh()), { disabled: !isPossible });

  return {
    async load() {
      page = await list(trail.at(-1));
      if (page.dead_letters.length === 0 && trail.splice(0).length > 0) page = await list();
    },
    view() {
      if (!page) return undefined;
      const { dead_letters: letters, next } = page;
      if (letters.length === 0) {
        const help =
          'An event lands here when it is rejected, or keeps failing while others get through. An outage never makes one.';
        return card('Dead letters', '', empty('letter', 'No dead letters', help));
      }
      const pager = [
        turn('Older', trail.length > 0, () => trail.pop()),
        turn('Newer', Boolean(next), () => next && trail.push(next)),
      ];
      return card(
        'Dead letters',
        buttons('all', []),
        h('div', {}, letters.map(entry)),
        (next || trail.length > 0) && h('div.more', {}, pager),
      );
    },
  };
}
