import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { Parser } from '@asyncapi/parser';
import { ACCOUNTS, ORDERS, World, deadAddress } from './world.js';

const nobody = await deadAddress();
const kafka = (settings) => ({ kafka: { brokers: [nobody], ...settings }, topics: [ACCOUNTS] });
const world = await World.start((it) => ({
  topics: [ORDERS, { name: ACCOUNTS, keep_records: true }, '/data/ChangeEvents'],
  destinations: {
    redrock: it.carrier('redrock'),
    binary: kafka({ topic: '{org}.{name}' }),
    table: kafka({ mode: 'structured', records: 'whole' }),
    aws: {
      eventbridge: { bus: 'salesforce', region: 'eu-west-1', endpoint_url: `http://${nobody}` },
      topics: [ORDERS],
    },
    screen: { stdout: {}, types: ['*.created'] },
  },
}));
after(() => world.stop());

await world.control('commit', {
  changes: [{ create: { object: 'Contact', fields: { Name: { LastName: 'Ash' } } } }],
});
await world.control('alter', { name: 'Order__e', fields: { Step__c: 'number' } });
await world.received('redrock', await world.order({ Carrier__c: 'redrock' }));

async function parse(document) {
  const { document: parsed, diagnostics } = await new Parser().parse(JSON.stringify(document));
  const complaints = diagnostics
    .filter(({ severity }) => severity <= 1)
    .map(({ message, path }) => `${path.join('.')}: ${message}`);
  return { parsed, complaints };
}

for (const name of ['', ...Object.keys(world.config.destinations)]) {
  test(`the parser accepts the document of ${name || 'the relay'}`, async () => {
    const { parsed, complaints } = await parse(
      await world.get(`/api/asyncapi${name && `?destination=${name}`}`),
    );
    assert.deepEqual(complaints, []);
    assert.ok(parsed.operations().length > 0);
    for (const operation of parsed.operations())
      assert.ok(operation.isSend() && operation.messages().length > 0);
  });
}

test('the parser would notice a broken schema', async () => {
  const document = await world.get('/api/asyncapi?destination=redrock');
  document.components.schemas.CloudEvent.properties.id.type = 'text';
  assert.notDeepEqual((await parse(document)).complaints, []);
});
