// Figures and times, as people read them.

const exact = new Intl.NumberFormat('en');
const rounded = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });

/** @param {number} value */
export const number = (value) => exact.format(value);

/** @param {number} value */
export const compact = (value) => rounded.format(value);

/** @param {number | undefined} perSecond */
export const rate = (perSecond) => `${compact(perSecond ?? 0)}/s`;

/** `1 event`, `2 events`. @param {number} value @param {string} noun */
export const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? '' : 's'}`;

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${number(Number((value / 1024 ** power).toFixed(1)))} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds >= 2 * 86_400) return `${Math.round(seconds / 86_400)} days`;
  if (seconds >= 2 * 3600) return `${Math.round(seconds / 3600)} h`;
  if (seconds >= 120) return `${Math.round(seconds / 60)} min`;
  return seconds > 0 && seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${Math.round(seconds)} s`;
}

/** @param {string} time */
export function relative(time) {
  const seconds = Math.round((Date.now() - Date.parse(time)) / 1000);
  if (Math.abs(seconds) < 5) return 'just now';
  return seconds > 0 ? `${duration(seconds)} ago` : `in ${duration(-seconds)}`;
}

/** In the reader's zone, with the date unless it is today's. @param {string | number} time */
export function clock(time) {
  const date = new Date(time);
  const isToday = date.toDateString() === new Date().toDateString();
  return date.toLocaleString(undefined, {
    dateStyle: isToday ? undefined : 'medium',
    timeStyle: 'medium',
    hour12: false,
  });
}

/** A state such as `dead_lettered`, in words. @param {string} name */
export const words = (name) => name[0].toUpperCase() + name.slice(1).replace('_', '-');

/** A fault's message as a sentence. It may start with a URL or a name, which keep their case. @param {string} message */
export const sentence = (message) =>
  `${message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase())}.`;

/** `Account.updated` for `com.salesforce.change.Account.updated`. @param {string} type */
export const shortType = (type) => type.replace(/^(com\.salesforce\.(event|change)|sfrelay)\./, '');

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);
