// Headless Chromium. A page fails its test on any script error, breach of its policy, or request elsewhere.

import assert from 'node:assert/strict';
import { after } from 'node:test';
import { chromium } from 'playwright-core';
import { MARKUP, PATIENCE_MS } from './world.js';

export const PHONE = { viewport: { width: 375, height: 740 } };

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM,
  args: [
    '--disable-gpu',
    '--disable-quic',
    '--no-proxy-server',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ],
});
after(() => browser.close());

/** Opens `url` for the test `t`, and signs in if there is a token. */
export async function open(t, url, token, options = {}) {
  const context = await browser.newContext({ reducedMotion: 'reduce', ...options });
  context.setDefaultTimeout(PATIENCE_MS);
  const [page, faults] = [await context.newPage(), []];
  page.on('pageerror', (error) => faults.push(error.stack));
  page.on(
    'console',
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && faults.push(message.text()),
  );
  page.on(
    'request',
    (request) => new URL(request.url()).origin === new URL(url).origin || faults.push(request.url()),
  );
  page.on(
    'response',
    (response) => response.url().includes('/assets/') && !response.ok() && faults.push(response.url()),
  );
  t.after(async () => {
    await context.close();
    assert.deepEqual(faults, []);
  });
  await page.goto(url);
  if (token) {
    await signIn(page, token);
    await page.locator('.shell h1').waitFor();
  }
  return page;
}

export async function signIn(page, token) {
  await page.getByLabel('Token').fill(token);
  await Promise.all([page.waitForEvent('load'), page.keyboard.press('Enter')]);
}

export const sees = (scope, text) => scope.getByText(text).first().waitFor();

export const press = (scope, name) => scope.getByRole('button', { name, exact: true }).click();

export async function search(page, id) {
  await page.getByLabel('Find an event or record ID').fill(id);
  await page.keyboard.press('Enter');
}

/** The markup is in the event's JSON as text, and none of it has become an element or has run. */
export async function showsMarkupAsText(page) {
  await sees(page.locator('pre.json'), JSON.stringify(MARKUP));
  assert.equal(await page.locator('body :is(img, script, #injected)').count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
}

export async function fitsItsWidth(page) {
  const overflow = await page.evaluate(
    () => document.documentElement.scrollWidth - document.documentElement.clientWidth,
  );
  assert.equal(overflow, 0, page.url());
}

export async function downloaded(page, button) {
  const [download] = await Promise.all([page.waitForEvent('download'), press(page, button)]);
  return Buffer.concat(await (await download.createReadStream()).toArray()).toString();
}
