// Starts `sfrelay simulate` with TLS for one test file, and drives it through its control API.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { after } from 'node:test';

// The Pub/Sub client trusts only the authorities that it ships with. Everything here is on loopback.
process.env.NODE_TLS_REJECT_UNAUTHORIZED = '0';
for (const name of Object.keys(process.env).filter((key) => /_proxy$/i.test(key))) {
  delete process.env[name];
}

const folder = mkdtempSync(join(tmpdir(), 'sfrelay-clients-'));
const options = ['--listen', '127.0.0.1:0', '--pubsub-listen', '127.0.0.1:0', '--host', 'localhost'];
const child = spawn(
  process.env.SFRELAY_BIN,
  ['simulate', '--json', '--keepalive', '200ms', '--tls-ca', join(folder, 'ca.pem'), ...options],
  { stdio: ['ignore', 'pipe', 'inherit'] },
);
process.on('exit', () => child.kill());
after(async () => {
  child.kill();
  assert.deepEqual(await once(child, 'exit'), [0, null]);
  rmSync(folder, { recursive: true });
});

const [line] = await once(createInterface(child.stdout), 'line');
export const org = JSON.parse(line);

export async function control(command, body) {
  const response = await fetch(`${org.url}/sim/${command}`, {
    method: 'POST',
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify(body),
  });
  const reply = await response.json();
  assert.equal(response.status, 200, reply.error);
  return reply;
}

/** Commits the changes as one transaction, and returns their record IDs. */
export async function commit(...changes) {
  return (await control('commit', { changes })).ids;
}
