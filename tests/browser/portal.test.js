import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import {
  PHONE,
  downloaded,
  fitsItsWidth,
  open,
  press,
  search,
  sees,
  showsMarkupAsText,
  signIn,
} from './browser.js';
import { MARKUP, OPERATOR, ORDERS, World, portalToken } from './world.js';

const world = await World.start((it) => ({
  topics: [ORDERS],
  destinations: { redrock: it.carrier('redrock'), bluewater: it.carrier('bluewater') },
}));
after(() => world.stop());

world.answer = (_, event) => (event.data.Notes__c === MARKUP ? 413 : 200);
const orders = {};
for (const name of ['redrock', 'bluewater']) {
  const fields = { Carrier__c: name, Amount__c: 77 };
  orders[name] = {
    taken: await world.order(fields),
    rejected: await world.order({ ...fields, Notes__c: MARKUP }),
  };
  await world.received(name, orders[name].rejected, { status: 413 });
}

const visit = (t, place = '/', options = {}) =>
  open(t, `${world.url}/portal#${place}`, portalToken('redrock'), options);

test('an admin token does not open the portal', async (t) => {
  const page = await open(t, `${world.url}/portal`, undefined, PHONE);
  await signIn(page, OPERATOR);
  await sees(page, 'That token does not open this page.');
  await fitsItsWidth(page);
});

test("nothing that the portal loads holds another's events or a hidden field", async (t) => {
  const page = await visit(t, '/', PHONE);
  const answers = [];
  page.on(
    'response',
    (response) => response.url().includes('/api/') && answers.push(response.text().catch(() => '')),
  );
  await sees(page, orders.redrock.taken);
  await fitsItsWidth(page);
  await search(page, orders.bluewater.taken);
  await sees(page, 'You have no event under this ID');
  await search(page, orders.redrock.taken);
  await sees(page.locator('.timeline'), 'HTTP 200');
  await fitsItsWidth(page);
  await page.getByRole('link', { name: 'Dead letters' }).click();
  await sees(page, 'HTTP 413');
  assert.equal(await page.locator('summary').count(), 1);
  await fitsItsWidth(page);
  await page.getByRole('link', { name: 'Contract' }).click();
  await page.locator('summary', { hasText: 'Order__e' }).click();
  await sees(page.getByRole('table'), 'Carrier__c');
  await fitsItsWidth(page);
  assert.equal(JSON.parse(await downloaded(page, 'AsyncAPI')).info.title, 'Salesforce events for redrock');

  const all = (await Promise.all(answers)).join();
  assert.ok(all.includes(orders.redrock.rejected));
  for (const hidden of ['bluewater', 'Amount__c', ...Object.values(orders.bluewater)])
    assert.ok(!all.includes(hidden), hidden);
});

test('a dead letter shows markup as text, and can be retried', async (t) => {
  const page = await visit(t, '/dead-letters');
  await page.locator('summary').click();
  await sees(page.locator('pre.reply'), MARKUP);
  await showsMarkupAsText(page);
  world.answer = () => 200;
  await press(page, 'Retry all');
  await world.received('redrock', orders.redrock.rejected);
  await sees(page, 'No dead letters');
  assert.equal((await world.get('/api/dead-letters?destination=bluewater')).dead_letters.length, 1);
});

test('a partner replays its events', async (t) => {
  const page = await visit(t);
  await press(page, 'Replay');
  await press(page.getByRole('dialog'), 'Replay');
  await world.received('redrock', orders.redrock.taken, { times: 2 });
});

test('a test event shows its attempts until it is delivered', async (t) => {
  const page = await visit(t);
  world.answer = () => 500;
  await press(page, 'Send a test event');
  await sees(page.locator('.timeline'), /so far.*HTTP 500/);
  await sees(page, 'Answer with a 2xx status');
  world.answer = () => 200;
  await sees(page.locator('.timeline'), 'HTTP 200');
  await sees(page.locator('pre.json'), 'sfrelay.notice.ping');
});
