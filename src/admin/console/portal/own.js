// The state of the partner's own destination.

import { get } from '../lib/api.js';

/** @type {import('../lib/api.js').Schemas['PartnerStatus']} */
export let own;

export async function load() {
  own = await get('/api/portal/status');
}
