// salesforce-pubsub-api-client carries Salesforce's own proto file and its own Avro reader.

import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import { test } from 'node:test';

import PubSubApiClient from 'salesforce-pubsub-api-client';

import { commit, control, org } from './org.js';

const quiet = { debug() {}, info() {}, warn() {}, error() {} };

/** Its streams end when the org stops. */
async function connect() {
  const client = new PubSubApiClient(
    {
      authType: 'oauth-client-credentials',
      loginUrl: org.url,
      clientId: org.client_id,
      clientSecret: org.client_secret,
      pubSubEndpoint: new URL(org.pubsub_url).host,
      rejectUnauthorizedSsl: false,
    },
    quiet,
  );
  await client.connect();
  return client;
}

/** The first `count` callbacks of one type that the subscription gets. */
async function receive(type, count, subscribe) {
  const emitter = new EventEmitter();
  const arrivals = on(emitter, type, { signal: AbortSignal.timeout(60_000) });
  subscribe((subscription, kind, data) => emitter.emit(kind === 'error' ? 'failure' : kind, data ?? { ...subscription }));
  const received = [];
  for await (const [data] of arrivals) {
    if (received.push(data) === count) break;
  }
  return received;
}

test('platform events arrive past the credit limit, and again after a replay ID', async () => {
  const topic = '/event/Delivery_Status__e';
  await control('generate', { name: topic, count: 250 });

  const client = await connect();
  const events = await receive('event', 250, (callback) => client.subscribeFromEarliestEvent(topic, callback));
  events.sort((a, b) => a.replayId - b.replayId);
  assert.deepEqual(
    events.map((event) => event.payload.Sequence__c),
    Array.from({ length: 250 }, (_, index) => index + 1),
  );

  const second = await connect();
  const [next] = await receive('event', 1, (callback) =>
    second.subscribeFromReplayId(topic, callback, 1, events[99].replayId),
  );
  assert.equal(next.id, events[100].id);
});

test('change events have their bitmaps, compound fields and diffs', async () => {
  const lines = Array.from({ length: 60 }, (_, index) => `Line ${index} of the dock instructions`);
  const fields = { Name: 'Birch Ltd', Phone: '555-0100', Description: lines.join('\n') };
  const [id] = await commit({ create: { object: 'Account', fields } });
  const Description = lines.with(1, 'Use the north gate').join('\n');
  const patch = { Phone: null, BillingAddress: { City: 'Paris' }, Description, Sequence__c: 7 };
  await commit({ update: { id, fields: patch } });
  await commit({ delete: { id } });

  const client = await connect();
  const events = await receive('event', 3, (callback) =>
    client.subscribeFromEarliestEvent('/data/AccountChangeEvent', callback),
  );
  const [created, updated, deleted] = events.sort((a, b) => a.replayId - b.replayId).map((event) => event.payload);
  assert.equal(created.Name, 'Birch Ltd');
  assert.deepEqual(created.ChangeEventHeader.recordIds, [id]);
  assert.deepEqual(updated.ChangeEventHeader.changedFields, [
    'LastModifiedDate',
    'Phone',
    'Description',
    'Sequence__c',
    'BillingAddress.City',
  ]);
  assert.deepEqual(updated.ChangeEventHeader.nulledFields, ['Phone']);
  assert.deepEqual(updated.ChangeEventHeader.diffFields, ['Description']);
  assert.equal(updated.BillingAddress.City, 'Paris');
  const hash = createHash('sha256').update(Description).digest('hex');
  assert.equal(updated.Description, `--- \n+++ ${hash}\n@@ -2,1 +2,1 @@\n-${lines[1]}\n+Use the north gate`);
  assert.equal(deleted.ChangeEventHeader.changeType, 'DELETE');
});

test('what the client publishes comes back to a subscriber', async () => {
  const client = await connect();
  const payload = { CreatedDate: Date.now(), CreatedById: '005Sm0000000001IAA', Order_Number__c: { string: 'ORD-1' } };
  const result = await client.publish('/event/Order__e', payload);
  const [event] = await receive('event', 1, (callback) => client.subscribeFromEarliestEvent('/event/Order__e', callback));
  assert.equal(event.payload.Order_Number__c, 'ORD-1');
  assert.equal(event.replayId, result.replayId);
});

test('a quiet topic sends keepalives with a position', async () => {
  const client = await connect();
  const [first, second] = await receive('grpcKeepAlive', 2, (callback) =>
    client.subscribe('/data/ContactChangeEvent', callback),
  );
  assert.ok(second.lastReplayId > first.lastReplayId);
});

test("an unknown topic fails with Salesforce's error code", async () => {
  const client = await connect();
  const [error] = await receive('failure', 1, (callback) => client.subscribe('/event/Nothing__e', callback));
  assert.deepEqual(error.metadata.get('error-code'), ['sfdc.platform.eventbus.grpc.topic.not.found']);
});
