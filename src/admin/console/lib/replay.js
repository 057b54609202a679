// The form that asks for a span of time to send again.

import { ask } from './actions.js';
import { h } from './dom.js';
import { field } from './widgets.js';

/** @import { Outcome } from './actions.js' */

const HOUR_MS = 3_600_000;
const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** A field for a time in the reader's zone, an hour ago at first. @param {string} label */
export function sinceField(label) {
  const then = new Date(Date.now() - HOUR_MS);
  const value = new Date(then.getTime() - then.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
  return field(
    label,
    h('input', { type: 'datetime-local', name: 'since', value, required: true }),
    `Time zone: ${ZONE}`,
  );
}

/** @param {string} localTime */
export const instant = (localTime) => new Date(localTime).toISOString();

/** @param {string} title @param {string} about @param {(span: { since: string, until?: string }) => Outcome} replay */
export function askReplay(title, about, replay) {
  const fields = [
    sinceField('From'),
    field(
      'Until',
      h('input', { type: 'datetime-local', name: 'until' }),
      'Leave it empty to replay up to now.',
    ),
  ];
  ask({
    title,
    about,
    verb: 'Replay',
    fields: () => fields,
    submit: ({ since, until }) =>
      replay({ since: instant(since), until: until ? instant(until) : undefined }),
  });
}
