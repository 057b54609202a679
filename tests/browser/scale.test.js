import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { open, press, search, sees } from './browser.js';
import { ORDERS, World } from './world.js';

const world = await World.start((it) => {
  const screens = Array.from({ length: 999 }, (_, index) => [`screen-${index}`, { stdout: {} }]);
  const destinations = {
    ...Object.fromEntries(screens),
    zebra: { webhook: it.webhook('zebra'), topics: [ORDERS] },
  };
  return { topics: [ORDERS], destinations, admin: {} };
});
after(() => world.stop());

test('among 1,000 destinations the broken one comes first, and pages stay small', async (t) => {
  world.answer = () => 404;
  const id = await world.order({});
  // Without a token in the configuration, nobody is asked for one.
  const page = await open(t, world.url);
  const staysSmall = async () => assert.ok((await page.locator('*').count()) < 2000, page.url());
  await sees(page.locator('.node.bad'), 'zebra');
  await staysSmall();

  await page.getByRole('link', { name: 'and 993 more destinations' }).click();
  await sees(page.locator('tbody tr').first(), 'zebra');
  await staysSmall();
  await press(page, 'Show more (950 left)');
  assert.equal(await page.locator('tbody tr').count(), 100);
  await page.getByLabel('Filter').fill('SCREEN-99');
  assert.equal(await page.locator('tbody tr').count(), 10);

  await search(page, id);
  await sees(page.locator('.timeline'), 'zebra');
  await staysSmall();
});
