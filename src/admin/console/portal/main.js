// The partner portal.

import { get, post } from '../lib/api.js';
import { deadLetters } from '../lib/letters.js';
import { start } from '../lib/shell.js';
import { heading } from '../lib/widgets.js';
import { openContract } from './contract.js';
import { openDeliveries } from './deliveries.js';
import { load, own } from './own.js';

/** @import { Page } from '../lib/shell.js' */

/** @returns {Page} */
function openDeadLetters() {
  const letters = deadLetters({
    list: (after) => get('/api/portal/dead-letters', { after }),
    retry: (ids) => post('/api/portal/dead-letters/retry', { ids }),
  });
  const about = 'Events that your endpoint did not take. Retrying a change sends the record as it is now.';
  return { load: letters.load, view: () => [heading('Dead letters', about), letters.view()] };
}

start({
  name: 'portal',
  tokenHelp: 'Use the portal token that the relay’s operator gave you.',
  searchPath: '/',
  load,
  footnote: () => `Signed in as ${own.name}`,
  routes: [
    { path: '/', title: 'Deliveries', icon: 'send', open: openDeliveries },
    { path: '/dead-letters', title: 'Dead letters', icon: 'letter', open: openDeadLetters },
    { path: '/contract', title: 'Contract', icon: 'schema', open: openContract },
  ],
});
