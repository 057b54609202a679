// The form that asks for a token.

import { token } from './api.js';
import { h } from './dom.js';
import { field, onSubmit, prose } from './widgets.js';

/** @import { Schemas } from './api.js' */
/** @import { Child } from './dom.js' */

/** @param {Child} brand @param {string} help @param {Schemas['Fault']} fault @param {(text: string) => void} useToken */
export function signIn(brand, help, fault, useToken) {
  const verdict =
    fault.code === 'admin.unauthorized' ? 'That token is not valid.' : 'That token does not open this page.';
  // A header can carry nothing else.
  const input = h('input', {
    id: 'token',
    name: 'token',
    type: 'password',
    required: true,
    pattern: '\\s*[ -~]+\\s*',
    autocomplete: 'current-password',
  });
  const form = h(
    'form.card',
    { onsubmit: onSubmit((values) => useToken(values.token)) },
    brand,
    h('h1', {}, 'Sign in'),
    h('p.hint', {}, prose(help)),
    field('Token', input, 'It is kept until you close this tab.'),
    token.get() && h('p.verdict.bad', { role: 'alert' }, verdict),
    h('button.primary', {}, 'Sign in'),
  );
  return h('main.sign-in', { key: 'sign-in' }, form);
}
