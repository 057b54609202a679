// A simulated org, partners' endpoints and the real relay, all on loopback.

import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

export const PATIENCE_MS = 90_000;
export const OPERATOR = 'the-token-of-the-operator';
export const ORDERS = '/event/Order__e';
export const ACCOUNTS = '/data/AccountChangeEvent';
export const MARKUP =
  '<img src=x onerror="window.ran=1"><script>window.ran=1</script><b id="injected">bold</b>';

export const portalToken = (name) => `the-portal-token-of-${name}`;

export async function until(what, probe) {
  for (const deadline = Date.now() + PATIENCE_MS; Date.now() < deadline; await sleep(100)) {
    const found = await probe();
    if (found) return found;
  }
  assert.fail(`gave up waiting: ${what}`);
}

/** An address that this process holds until it ends, and where nothing answers. Node cannot bind without listening. */
export async function deadAddress() {
  const server = createTcpServer((socket) => socket.destroy()).unref();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return `127.0.0.1:${server.address().port}`;
}

export class World {
  /** Each request to a partner, as `{ to, event, status }`. */
  requests = [];
  /** Decides each reply's status. Any but 200 comes with markup. */
  answer = () => 200;
  #folder = mkdtempSync(join(tmpdir(), 'sfrelay-browser-'));
  #children = [];
  // Closing idle connections would now and then cost a delivery a second attempt.
  #partners = createServer({ keepAliveTimeout: 0 }, async (request, response) => {
    const [to, event] = [request.url.slice(1), await json(request).catch(() => undefined)];
    // The relay was killed in mid-request.
    if (!event) return;
    const status = this.answer(to, event);
    this.requests.push({ to, event, status });
    response.writeHead(status).end(status === 200 ? '' : MARKUP);
  });

  /** `describe(world)` gives `topics`, `destinations` and perhaps `admin`. */
  static async start(describe) {
    const world = new World();
    await once(world.#partners.listen(0, '127.0.0.1'), 'listening');
    const simulator = world.#spawn(
      'simulate',
      '--json',
      '--keepalive',
      '200ms',
      '--listen',
      '127.0.0.1:0',
      '--pubsub-listen',
      '127.0.0.1:0',
    );
    world.org = JSON.parse((await once(createInterface(simulator.stdout), 'line'))[0]);

    const { topics, destinations, admin = { token: OPERATOR } } = describe(world);
    const auth = { client_credentials: { client_id: 'simulated-client', client_secret: 'simulated-secret' } };
    const listen = '127.0.0.1:0';
    const prod = { url: world.org.url, pubsub_url: world.org.pubsub_url, auth, topics };
    world.config = { orgs: { prod }, destinations, admin: { listen, ...admin }, telemetry: { listen } };
    world.save();
    world.relay = world.#spawn('run');
    let log = '';
    world.relay.stdout.resume();
    world.relay.stderr.on('data', (text) => (log += text));
    world.url = await until('the relay listens', () => {
      assert.equal(world.relay.exitCode, null, log);
      return /listening.*?(http:\/\/[\d.:]+)[ "]/.exec(log)?.[1];
    });
    await until('every topic streams', async () => {
      const status = await world.get('/api/status');
      return (
        status.topics.filter((topic) => topic.state === 'streaming' && topic.position_age_seconds !== null)
          .length === topics.length
      );
    });
    return world;
  }

  #spawn(...args) {
    const env = {
      AWS_ACCESS_KEY_ID: 'test',
      AWS_SECRET_ACCESS_KEY: 'test',
      AWS_EC2_METADATA_DISABLED: 'true',
    };
    const child = spawn(process.env.SFRELAY_BIN, args, { cwd: this.#folder, env });
    process.on('exit', () => child.kill('SIGKILL'));
    this.#children.push({ child, ended: once(child, 'exit') });
    return child;
  }

  /** Writes the configuration, which the relay follows. */
  save() {
    writeFileSync(join(this.#folder, 'next'), JSON.stringify(this.config, null, 2));
    renameSync(join(this.#folder, 'next'), join(this.#folder, 'sfrelay.yaml'));
  }

  async stop() {
    for (const { child, ended } of this.#children.toReversed()) {
      child.kill('SIGKILL');
      await ended;
    }
    this.#partners.close().closeAllConnections();
    rmSync(this.#folder, { recursive: true });
  }

  webhook(name) {
    return {
      url: `http://127.0.0.1:${this.#partners.address().port}/${name}`,
      secret: 'whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw',
    };
  }

  /** A partner that gets its own orders, without their amounts, and has a portal. */
  carrier(name) {
    const share = {
      topics: [ORDERS],
      filter: `data.Carrier__c == '${name}'`,
      fields: { exclude: ['Amount__c'] },
    };
    return { webhook: this.webhook(name), ...share, owner: `${name} IT`, portal_token: portalToken(name) };
  }

  async get(path) {
    return (await fetch(this.url + path, { headers: { authorization: `Bearer ${OPERATOR}` } })).json();
  }

  async control(command, body) {
    const request = {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    };
    const response = await fetch(`${this.org.url}/sim/${command}`, request);
    const reply = await response.json();
    assert.equal(response.status, 200, reply.error);
    return reply;
  }

  /** Returns the event's ID. */
  async order(fields) {
    return (await this.control('publish', { topic: ORDERS, fields })).id;
  }

  /** Waits until the partner has answered this event so many times with this status. */
  received(to, id, { status = 200, times = 1 } = {}) {
    const matches = (request) => request.to === to && request.event.id === id && request.status === status;
    return until(`${to} answers ${id} with ${status}`, () => this.requests.filter(matches).length >= times);
  }
}
