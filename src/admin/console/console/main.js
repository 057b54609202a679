// The operator's console.

import { sum } from '../lib/format.js';
import { start } from '../lib/shell.js';
import { openDeadLetters } from './dead-letters.js';
import { openDestination } from './destination.js';
import { openDestinations } from './destinations.js';
import { openOverview } from './overview.js';
import { load, problems, status } from './relay.js';
import { openSchemas } from './schemas.js';
import { openTail } from './tail.js';
import { openTopics } from './topics.js';
import { openTrace } from './trace.js';

start({
  name: 'console',
  tokenHelp:
    'Use `admin.token`, or one of `admin.tokens`, from the configuration. A partner signs in at `/portal`.',
  searchPath: '/trace',
  load,
  footnote: () => `Version ${status.version}`,
  routes: [
    { path: '/', title: 'Overview', icon: 'overview', open: openOverview, alerts: () => problems().length },
    { path: '/topics', title: 'Topics', icon: 'cloud', open: openTopics },
    {
      path: '/destinations',
      title: 'Destinations',
      icon: 'send',
      open: (query) => (query.name ? openDestination(query.name) : openDestinations(query)),
    },
    {
      path: '/dead-letters',
      title: 'Dead letters',
      icon: 'letter',
      open: openDeadLetters,
      alerts: () => sum(status.destinations.map((destination) => destination.dead_letters)),
    },
    { path: '/trace', title: 'Trace', icon: 'search', open: openTrace },
    { path: '/tail', title: 'Live tail', icon: 'pulse', open: openTail },
    { path: '/schemas', title: 'Schemas', icon: 'schema', open: openSchemas },
  ],
});
