import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'node:tls';
import { expect, onTestFinished } from 'vitest';
import { startBalancer } from '../../scripts/control-plane/balancer.ts';
import { startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, waitFor } from '../../scripts/control-plane/process.ts';
import { ifFound } from '../../src/client/errors.ts';
import { corePath, crdPath, subPath } from '../../src/client/paths.ts';
import { readTlsSecret } from '../../src/tls/secret-requests.ts';
import { readRegistration } from '../../src/tls/webhook-configurations.ts';
import { parseCertificates } from '../../src/tls/x509.ts';
import { getCrd, listObjects } from './cluster.ts';

export const INSTALL = { name: 'crd-keeper', namespace: 'crd-keeper' };
export const SECRET = subPath(corePath('crd-keeper', 'secrets'), 'crd-keeper-tls');
const OWN_DENIAL = /denied the request: .*\[objects-deleted\]/s;
const KINDS = ['validating', 'mutating'];

/** The fingerprints in each webhook's caBundle. */
export async function publishedCas(plane) {
  const registrations = await Promise.all(KINDS.map((kind) => readRegistration(plane.api, kind, INSTALL)));
  return registrations.flatMap(({ webhooks }) => webhooks.map(({ pem }) => parseCertificates(pem).map(({ id }) => id)));
}

export async function setCaBundles(plane, pem) {
  for (const kind of KINDS) {
    await waitFor('a write that wins', async () => {
      const { webhooks, patch } = await readRegistration(plane.api, kind, INSTALL);
      return patch(webhooks.map(({ name }) => ({ name, pem })));
    });
  }
}

/** The certificate that a replica presents on a new connection. */
export const servedBy = ({ port }) =>
  new Promise((resolve, reject) => {
    const socket = connect({ host: '127.0.0.1', port, rejectUnauthorized: false }, () => {
      resolve(socket.getPeerX509Certificate());
      socket.destroy();
    }).on('error', reject);
  });

/**
 * Replicas behind the installed Service, for one test, which starts with no caBundle and with `secret` or none.
 * `crd` has objects, and is what the fleet tries to delete.
 */
export async function createFleet(plane, installed, crd, secret = undefined) {
  await ifFound(plane.api.json({ method: 'DELETE', path: SECRET }));
  if (secret) await (await readTlsSecret(plane.api, INSTALL)).write(secret);
  await setCaBundles(plane, '');
  const objects = await listObjects(plane, crd);
  const replicas = [];
  const endpoints = new Set();
  const balancer = await startBalancer(installed.port, () => [...endpoints].map(({ port }) => port));
  const answers = [];
  let sending = false;
  let senders = [];

  onTestFinished(async ({ task }) => {
    sending = false;
    await Promise.all([...senders, ...replicas.map((replica) => replica.stop()), balancer.stop()]);
    if (task.result.state === 'fail') for (const replica of replicas) console.log(replica.output().slice(-6000));
    expect(answers).not.toContain('deleted');
    expect((await getCrd(plane, crd)).metadata.deletionTimestamp).toBeUndefined();
    expect(await listObjects(plane, crd)).toEqual(objects);
  });

  async function followReadiness(replica) {
    while (replica.running()) {
      if (await replica.ready()) endpoints.add(replica);
      else endpoints.delete(replica);
      await sleep(200);
    }
    endpoints.delete(replica);
  }

  /** Starts a replica, and does not wait for it. */
  async function launch(options = {}) {
    const replica = await startGuard(plane, installed, { ...options, port: await freePort(), wait: false });
    replicas.push(replica);
    void followReadiness(replica);
    return replica;
  }

  async function add(options = {}) {
    const replica = await launch(options);
    await waitFor('a replica to join the Service', async () => endpoints.has(replica), replica);
    return replica;
  }

  /** One real delete, and what the API server said to it. */
  async function tryDelete() {
    const answer = await plane.api.json({ method: 'DELETE', path: crdPath(crd.metadata.name) }).then(
      () => 'deleted',
      ({ message }) => message,
    );
    answers.push(answer);
    return answer;
  }

  /** Sends deletes while `action` runs, and returns the answers that were not the guard's own denial. */
  async function failuresDuring(action, { newConnections = false } = {}) {
    const from = answers.length;
    const send = async () => {
      do {
        if (newConnections) await balancer.closeIdle();
        await tryDelete();
        await sleep(50);
      } while (sending);
    };
    sending = true;
    // A second sender's call could be under way when the first closes the connections.
    senders = newConnections ? [send()] : [send(), send()];
    try {
      await action();
    } finally {
      sending = false;
      await Promise.all(senders);
    }
    return answers.slice(from).filter((answer) => !OWN_DENIAL.test(answer));
  }

  /** Waits, at most 30 s, until every running replica is in the Service and denies on a new connection. */
  async function working() {
    const check = async () => {
      const running = replicas.filter((replica) => replica.running());
      expect(endpoints.size).toBe(running.length);
      for (const _ of running) {
        await balancer.closeIdle();
        expect(await tryDelete()).toMatch(OWN_DENIAL);
      }
      return running.length;
    };
    await expect.poll(check).toBeGreaterThan(0);
  }

  async function start(count, options = {}) {
    const started = await Promise.all(Array.from({ length: count }, () => add(options)));
    await working();
    return started;
  }

  return { launch, add, start, tryDelete, failuresDuring, working, endpoints: () => [...endpoints] };
}
