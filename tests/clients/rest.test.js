// jsforce against the simulator's OAuth, REST, Bulk API 2.0 and Tooling.

import assert from 'node:assert/strict';
import { test } from 'node:test';

import jsforce from '@jsforce/jsforce-node';

import { commit, control, org } from './org.js';

const connection = new jsforce.Connection({
  version: '66.0',
  oauth2: { loginUrl: org.url, clientId: org.client_id, clientSecret: org.client_secret },
});
const user = await connection.authorize({ grant_type: 'client_credentials' });
await control('preload', { object: 'Contact', count: 4500 });

test('the login names the org and its user', async () => {
  assert.equal(user.organizationId, '00DSm0000000001MAA');
  assert.equal((await connection.identity()).username, org.username);
});

test('describe lists the parts of compound fields', async () => {
  const { fields, keyPrefix } = await connection.describe('Account');
  const parentOf = (name) => fields.find((field) => field.name === name).compoundFieldName;
  assert.equal(keyPrefix, '001');
  assert.deepEqual(['BillingCity', 'Depot__Latitude__s', 'Name', 'Phone'].map(parentOf), [
    'BillingAddress',
    'Depot__c',
    'Name',
    null,
  ]);
});

test('a query pages through every record, and is counted', async () => {
  const result = await connection.query('SELECT Id, LastName FROM Contact', { autoFetch: true, maxFetch: 10_000 });
  assert.equal(new Set(result.records.map((record) => record.Id)).size, 4500);
  assert.ok(connection.limitInfo.apiUsage.used >= 3);
});

test("jsforce's quoting finds a name, and none is a malformed query", async () => {
  const Name = "O'Hare & Sons";
  const [id] = await commit({ create: { object: 'Account', fields: { Name, BillingAddress: { PostalCode: '60666' } } } });
  const [found] = await connection.sobject('Account').find({ Name }, ['Id', 'BillingAddress']);
  assert.equal(found.Id, id);
  assert.equal(found.BillingAddress.postalCode, '60666');
  await assert.rejects(async () => connection.query("SELECT Id FROM Account WHERE Name = 'O'Hare'"), {
    errorCode: 'MALFORMED_QUERY',
  });
});

test('a deleted record shows in getDeleted and queryAll alone', async () => {
  const create = { object: 'Opportunity', fields: { Name: 'Reno lane' } };
  const [kept, id] = await commit({ create }, { create });
  await commit({ delete: { id } });
  const opportunities = connection.sobject('Opportunity');

  const { deletedRecords } = await opportunities.deleted(new Date(Date.now() - 600_000), new Date(Date.now() + 120_000));
  assert.deepEqual(deletedRecords.map((record) => record.id), [id]);
  const soql = 'SELECT Id FROM Opportunity WHERE IsDeleted = true';
  assert.equal((await connection.query(soql, { scanAll: true })).records[0].Id, id);
  assert.equal((await connection.query(soql)).totalSize, 0);
  const retrieved = await opportunities.retrieve([kept, id], { fields: ['Name'] });
  assert.deepEqual(retrieved.map((record) => record?.Name), ['Reno lane', undefined]);
});

test('a Bulk query returns every record across pages', async () => {
  const Description = 'Said "call first",\nthen left';
  await commit({ create: { object: 'Contact', fields: { Name: { LastName: 'Alder' }, Description } } });
  await control('settings', { bulk_page_size: 1000, bulk_polls: 2 });

  const stream = await connection.bulk2.query('SELECT Id, Name, Description FROM Contact', { pollInterval: 50 });
  const records = [];
  await new Promise((resolve, reject) => {
    stream.on('record', (record) => records.push(record)).on('end', resolve).on('error', reject);
  });
  // Every page starts with the header, which jsforce reads as a row from the second page on.
  const ids = records.map((record) => record.Id);
  assert.equal(ids.filter((id) => id === 'Id').length, 4);
  assert.equal(new Set(ids.filter((id) => id !== 'Id')).size, 4501);
  assert.equal(records.at(-1).Description, Description);
});

test("Tooling shows a channel's filter, and limits show the quota", async () => {
  const members = [{ name: 'Account', filter: "Industry = 'Energy'" }];
  await control('define-channel', { topic: '/data/Energy__chn', members });
  const channels = await connection.tooling.query("SELECT Id FROM PlatformEventChannel WHERE DeveloperName = 'Energy'");
  const { records } = await connection.tooling.query(
    `SELECT Metadata FROM PlatformEventChannelMember WHERE EventChannel = '${channels.records[0].Id}'`,
  );
  assert.equal(records[0].Metadata.filterExpression, "Industry = 'Energy'");
  assert.equal((await connection.limits()).DailyApiRequests.Max, 100_000);
});
