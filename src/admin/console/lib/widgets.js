// The small parts that pages are made of.

import { h, redraw } from './dom.js';
import { clock, relative, sentence, words } from './format.js';
import { icon } from './icons.js';

/** @import { Schemas } from './api.js' */
/** @import { Child, Props } from './dom.js' */
/** @import { Icon } from './icons.js' */

const TONES = {
  bad: ['blocked', 'dead_lettered', 'breaking', 'shed'],
  warn: ['retrying', 'waiting', 'withheld', 'removed'],
  busy: ['connecting', 'running', 'pending'],
  good: ['ok', 'streaming', 'delivered', 'safe'],
};

/** The class that gives a state its colour. @param {string} state */
export const tone = (state) =>
  Object.entries(TONES).find(([, states]) => states.includes(state))?.[0] ?? 'quiet';

/** @param {string} state */
export const badge = (state, text = state === 'ok' ? 'OK' : words(state)) =>
  h('span.badge', { class: tone(state) }, text);

/** @param {string} title @param {Child} about @param {Child[]} actions */
export const heading = (title, about, ...actions) =>
  h('header.heading', {}, h('div', {}, h('h1', {}, title), h('p', {}, about)), h('div.actions', {}, actions));

/** @param {Child} title @param {Child} aside @param {Child[]} body */
export const card = (title, aside, ...body) =>
  h('section.card', {}, title && h('header', {}, h('h2', {}, title), h('div.actions', {}, aside)), body);

/** @param {string} label @param {Child} value @param {Child} [note] */
export const tile = (label, value, note) =>
  h('div.tile', {}, h('span', {}, label), h('strong', {}, value), h('small', {}, note));

/** @param {Icon} picture @param {string} title @param {Child[]} help */
export const empty = (picture, title, ...help) =>
  h('div.empty', {}, icon(picture), h('h3', {}, title), h('p', {}, help));

/** @param {string} label @param {() => unknown} onclick @param {Props & { icon?: Icon }} [props] */
export const button = (label, onclick, { icon: picture, ...props } = {}) =>
  h('button', { type: 'button', onclick, ...props }, picture && icon(picture), label);

/** @param {string} label @param {Child} control @param {string} [hint] */
export const field = (label, control, hint) =>
  h('div.field', {}, h('label', {}, h('span', {}, label), control), hint && h('small', {}, hint));

/** @param {Props} props @param {string[][]} options Each a value and its label. @param {string} [chosen] */
export const select = (props, options, chosen) =>
  h(
    'select',
    props,
    options.map(([value, label]) => h('option', { key: value, value, selected: value === chosen }, label)),
  );

/** @param {string} time */
export const moment = (time) => h('time', { datetime: time, title: time }, clock(time));

/** @param {string} time */
export const age = (time) => h('time', { datetime: time, title: clock(time) }, relative(time));

/** @param {string} label @param {number} value @param {number | null | undefined} most Unknown while work is being counted. */
export const bar = (label, value, most, className = '') =>
  h('progress', { class: className, 'aria-label': label, value: most ? value : null, max: most || null });

/** Sets what a message has in backticks as code. @param {string} text */
export const prose = (text) => text.split('`').map((part, index) => (index % 2 ? h('code', {}, part) : part));

/** @param {Schemas['Fault']} fault @param {{ state?: string, title?: Child, since?: string | null }} [about] */
export function problem({ code, message, remedy }, { state = 'blocked', title, since } = {}) {
  return h(
    'div.problem',
    { class: tone(state) === 'bad' ? 'bad' : 'warn' },
    icon('alert'),
    h(
      'div',
      {},
      title && h('h3', {}, title),
      h('p', {}, prose(sentence(message))),
      h('p.hint', {}, prose(remedy)),
    ),
    h('small', {}, since && h('span', {}, 'Began ', age(since)), h('code', {}, code)),
  );
}

/**
 * On a phone each row of a wide table becomes a card, with the columns' names beside its values.
 * @param {string[]} columns A leading `#` marks a column of figures.
 * @param {{ key: string, cells: Child[] }[]} rows
 */
export function table(columns, rows) {
  const names = columns.map((name) => name.replace('#', ''));
  const classes = columns.map((name) => name.startsWith('#') && 'figure');
  const body = rows.map(({ key, cells }) =>
    h(
      'tr',
      { key },
      cells.map((cell, index) => h('td', { class: classes[index], 'data-label': names[index] }, cell)),
    ),
  );
  const head = h(
    'tr',
    {},
    names.map((name, index) => h('th', { scope: 'col', class: classes[index] }, name)),
  );
  return h(
    'div.table',
    { class: columns.length > 3 && 'wide' },
    h('table', {}, h('thead', {}, head), h('tbody', {}, body)),
  );
}

/** Rows that open. A row's body is built only while it is open. */
export function disclosures() {
  const toggled = new Map();
  /** @param {string} key @param {Child} summary @param {() => Child} body */
  return (key, summary, body, startsOpen = false) => {
    if (startsOpen && !toggled.has(key)) toggled.set(key, true);
    const open = toggled.get(key) ?? false;
    /** @param {{ target: HTMLDetailsElement }} event */
    const ontoggle = ({ target }) => {
      toggled.set(key, target.open);
      redraw();
    };
    return h(
      'details.row',
      { key, open, ontoggle },
      h('summary', {}, summary),
      open && h('div.body', {}, body()),
    );
  };
}

/** Shows the start of a long list, and more on request. @param {number} step */
export function shortener(step) {
  let most = step;
  const showMore = () => {
    most += Math.max(step, 50);
    redraw();
  };
  /** @template T @param {T[]} items @param {(shown: T[]) => Child} view @returns {Child} */
  return (items, view) => [
    view(items.slice(0, most)),
    items.length > most && h('div.more', {}, button(`Show more (${items.length - most} left)`, showMore)),
  ];
}

/** @param {(values: Record<string, string>) => unknown} submit */
export const onSubmit = (submit) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const entries = [...new FormData(/** @type {HTMLFormElement} */ (event.target))];
  return submit(Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()])));
};
