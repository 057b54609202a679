// What became of an event, step by step.

import { h } from './dom.js';
import { count, duration, sentence } from './format.js';
import { badge, moment, prose, tone } from './widgets.js';

/** @import { Schemas } from './api.js' */
/** @import { Child } from './dom.js' */

/** @param {string} state @param {Child} when @param {Child[]} what */
const step = (state, when, ...what) =>
  h('li', { class: tone(state) }, h('div', {}, what), h('small', {}, when));

/**
 * The arrival, each settlement in order of time, and then what still waits.
 * @param {string} arrived
 * @param {Schemas['Leg'][]} legs
 * @param {(name: string) => Child} title
 * @returns {Child[]}
 */
export function steps(arrived, legs, title) {
  const settlements = legs.flatMap(({ name, settlements: own }) =>
    own.map((settlement) => ({ name, settlement })),
  );
  settlements.sort((a, b) => a.settlement.at.localeCompare(b.settlement.at));
  const settled = settlements.map(({ name, settlement: { at, state, attempts, again, summary } }) => {
    const delay = duration(Math.max(0, Date.parse(at) - Date.parse(arrived)) / 1000);
    const answer = summary.split(': ').slice(1).join(': ');
    const notes = [answer, attempts > 0 && count(attempts, 'attempt'), again && 'sent again on request'];
    const detail = h('p.hint', {}, notes.filter(Boolean).join(' · '));
    return step(state, [moment(at), ` · +${delay}`], h('p', {}, title(name), ' ', badge(state)), detail);
  });
  const open = legs
    .filter((leg) => leg.state === 'pending' || leg.state === 'shed')
    .map(({ name, state, attempts, problem }) => {
      const waiting = state === 'shed' ? 'A full journal dropped it.' : 'It waits for its turn.';
      const detail = problem
        ? [`${count(attempts, 'attempt')} so far. `, prose(sentence(problem.message))]
        : waiting;
      return step(state, '', h('p', {}, title(name), ' ', badge(state)), h('p.hint', {}, detail));
    });
  return [
    step('arrived', moment(arrived), h('p', {}, h('strong', {}, 'Arrived at the relay'))),
    ...settled,
    ...open,
  ];
}

/** @param {Child[]} shown */
export const timeline = (shown) => h('ol.timeline', {}, shown);
