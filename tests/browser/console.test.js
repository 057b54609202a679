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
import { ACCOUNTS, MARKUP, OPERATOR, ORDERS, World, portalToken, until } from './world.js';

const world = await World.start((it) => ({
  topics: [{ name: ORDERS, key: 'Order_Number__c' }, ACCOUNTS],
  destinations: {
    redrock: it.carrier('redrock'),
    bluewater: it.carrier('bluewater'),
    billing: { webhook: it.webhook('billing'), topics: [ORDERS, ACCOUNTS], owner: MARKUP },
  },
}));
after(() => world.stop());

const visit = (t, place = '/', options = {}) => open(t, `${world.url}/#${place}`, OPERATOR, options);

test('only an admin token signs in, and signing out forgets it', async (t) => {
  const page = await open(t, world.url);
  for (const [token, answer] of [
    ['wrong', 'That token is not valid.'],
    [portalToken('redrock'), 'That token does not open this page.'],
    [` ${OPERATOR} `, 'Landscape'],
  ]) {
    await signIn(page, token);
    await sees(page, answer);
  }
  await press(page, 'Sign out');
  await page.getByLabel('Token').waitFor();
  assert.equal(await page.evaluate(() => sessionStorage.length), 0);
});

test('the pages come with a strict policy', async () => {
  const policy = (await fetch(world.url)).headers.get('content-security-policy');
  assert.match(policy, /^default-src 'none'; script-src 'self';.*require-trusted-types-for 'script'/);
  assert.doesNotMatch(policy, /unsafe/);
  assert.equal((await fetch(`${world.url}/portal/`)).url, `${world.url}/portal`);
});

test('a fresh page has the landscape, and charts of what came before it', async (t) => {
  await until('there is history', async () => (await world.get('/api/history')).points.length > 0);
  await world.control('generate', { name: 'Order__e', count: 20 });
  await until('the burst is over', async () => {
    const { points } = await world.get('/api/history');
    return points.some((point) => point.received > 0) && points.at(-1).received === 0;
  });
  const page = await visit(t);
  await sees(page, 'All is well');
  assert.deepEqual(await page.locator('.nodes.in strong').allTextContents(), [
    'AccountChangeEvent',
    'Order__e',
  ]);
  assert.deepEqual(await page.locator('.nodes.out strong').allTextContents(), [
    'billing',
    'bluewater',
    'redrock',
  ]);
  await sees(page.locator('.nodes.in'), '20 received');
  const line = await page
    .getByRole('img', { name: /^Throughput/ })
    .locator('.line')
    .first()
    .getAttribute('d');
  assert.ok(new Set(line.match(/ [\d.]+/g)).size > 1, line);
});

test('a problem shows with its cause, start and remedy, and goes when it is mended', async (t) => {
  const page = await visit(t);
  world.answer = (to) => (to === 'redrock' ? 401 : 200);
  await world.order({ Carrier__c: 'redrock' });
  const problems = page.getByRole('region', { name: 'Problems' });
  for (const text of ['401 Unauthorized', 'Began', 'Check that the partner has the same'])
    await sees(problems, text);
  await sees(page.locator('.node.bad'), 'redrock');
  await problems.getByRole('link', { name: 'redrock' }).click();
  await page.getByRole('button', { name: 'Try now' }).waitFor();
  world.answer = () => 200;
  await sees(page.locator('.heading'), 'OK');
});

test('pause, resume and replay work, and a trace follows them', async (t) => {
  const page = await visit(t, '/destinations?name=redrock');
  await press(page, 'Pause');
  await sees(page, 'Paused redrock.');
  const id = await world.order({ Carrier__c: 'redrock' });
  await search(page, ` ${id} `);
  await sees(page.locator('.timeline'), 'It waits for its turn.');
  await sees(page, 'Not in the share of bluewater.');

  await page.locator('.timeline').getByRole('link', { name: 'redrock' }).click();
  await press(page, 'Resume');
  await world.received('redrock', id);
  await press(page, 'Replay');
  const dialog = page.getByRole('dialog');
  await dialog.getByLabel('Until').fill('2020-01-01T00:00');
  await press(dialog, 'Replay');
  await sees(dialog, 'is not after');
  await dialog.getByLabel('Until').clear();
  await press(dialog, 'Replay');
  await world.received('redrock', id, { times: 2 });
  await search(page, id);
  await sees(page.locator('.timeline'), 'HTTP 200 · 1 attempt · sent again on request');
});

test('markup in an event, a reply or a setting shows as text, and dead letters are retried or discarded', async (t) => {
  const page = await visit(t, '/tail?destination=redrock');
  world.answer = (to, event) => (to === 'redrock' && event.data.Notes__c === MARKUP ? 413 : 200);
  const fields = { Carrier__c: 'redrock', Order_Number__c: MARKUP, Notes__c: MARKUP, Amount__c: 77 };
  const ids = [await world.order(fields), await world.order(fields)];
  await page.locator('summary', { hasText: MARKUP }).first().click();
  await showsMarkupAsText(page);
  assert.doesNotMatch(await page.locator('pre.json').textContent(), /Amount__c/);
  await page.getByRole('link', { name: 'Trace this event' }).click();
  await sees(page.locator('.timeline'), 'Dead-lettered');
  await showsMarkupAsText(page);
  await page.getByRole('link', { name: 'Destinations' }).click();
  await sees(page.getByRole('table'), MARKUP);

  await page.getByRole('link', { name: 'Dead letters 2' }).click();
  await page.getByRole('link', { name: 'redrock' }).click();
  await page.locator('summary').first().click();
  await sees(page.locator('pre.reply'), MARKUP);
  await showsMarkupAsText(page);
  world.answer = () => 200;
  await press(page, 'Retry this');
  await world.received('redrock', ids[0]);
  await until('one is left', async () => (await page.locator('summary').count()) === 1);
  await press(page, 'Discard all');
  await press(page.getByRole('dialog'), 'Discard');
  await sees(page, 'No dead letters');
  assert.ok(
    !world.requests.some(
      ({ to, event, status }) => to === 'redrock' && event.id === ids[1] && status === 200,
    ),
  );
});

test('a resync shows while it runs, and reaches the chosen destination', async (t) => {
  await world.control('preload', { object: 'Account', count: 5 });
  await world.control('fail', { call: 'rows', with: { status: 503, body: null } });
  const page = await visit(t, '/topics');
  await press(page, `Resync ${ACCOUNTS}`);
  await page.getByLabel('What to read').selectOption('all');
  await page.getByLabel('Send to').selectOption('billing');
  await press(page.getByRole('dialog'), 'Resync');
  await page.getByRole('progressbar', { name: 'Records read' }).first().waitFor();
  await world.control('heal', {});
  await until(
    'all are sent',
    () => world.requests.filter(({ event }) => event.type.endsWith('.synced')).length === 5,
  );
  await page.getByRole('heading', { name: 'Resyncs' }).waitFor({ state: 'detached' });
});

test('a schema change shows with the destinations that it breaks', async (t) => {
  await world.control('alter', { name: 'Order__e', fields: { Amount__c: null } });
  await world.received('billing', await world.order({}));
  const page = await visit(t, '/schemas');
  await sees(page, '1 removed · affects 1 destination');
  assert.deepEqual(await page.locator('details[open] td').allTextContents(), ['billing', MARKUP, 'Breaking']);
  assert.equal(
    JSON.parse(await downloaded(page, 'AsyncAPI')).operations['to.redrock']['x-owner'],
    'redrock IT',
  );
});

test('the keyboard alone finds an event, and a refresh leaves the focus alone', async (t) => {
  const [page, id] = [await visit(t), await world.order({})];
  await page.keyboard.press('/');
  await page.keyboard.type(id.slice(0, 10));
  for (let refreshes = 0; refreshes < 2; refreshes++) await page.waitForResponse(/api\/status/);
  await page.keyboard.type(`${id.slice(10)}\n`);
  await sees(page, 'Arrived at the relay');
  await page.keyboard.press('Tab');
  await page.keyboard.press('Enter');
  await page.locator('.timeline').waitFor({ state: 'detached' });
});

test('it follows the system into the dark, and remembers a choice', async (t) => {
  const page = await visit(t, '/', { colorScheme: 'dark' });
  const isDark = () =>
    page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 50);
  assert.equal(await isDark(), true);
  await press(page, 'Switch between light and dark');
  await page.reload();
  await sees(page, 'Landscape');
  assert.equal(await isDark(), false);
});

test('every page fits a phone', async (t) => {
  const page = await visit(t, '/', PHONE);
  const id = world.requests.findLast(({ event }) => event.subject === MARKUP).event.id;
  for (const [place, last] of [
    ['/', 'Throughput'],
    ['/topics', ORDERS],
    ['/destinations', '3 destinations'],
    ['/destinations?name=billing', 'An outage never makes one'],
    ['/dead-letters', 'Every event has been delivered'],
    [`/trace?id=${id}`, 'Arrived at the relay'],
    ['/tail', 'Account.synced'],
    ['/schemas', 'affects'],
  ]) {
    await page.goto(`${world.url}/#${place}`);
    await sees(page.locator('main'), last);
    await fitsItsWidth(page);
  }
});

test('it says so when the relay stops answering', async (t) => {
  const page = await visit(t);
  world.relay.kill();
  await sees(page.getByRole('alert'), 'The relay does not answer.');
});
