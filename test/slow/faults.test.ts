import { readFile, rename, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { startBalancer } from '../../scripts/control-plane/balancer.ts';
import { installGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must, waitFor } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { followObject } from '../../src/client/follow.ts';
import { apiPath, corePath, subPath } from '../../src/client/paths.ts';
import { issuerFor } from '../../src/tls/issue.ts';
import { decodeSecret, encodeSecret } from '../../src/tls/secret-format.ts';
import { readTlsSecret } from '../../src/tls/secret-requests.ts';
import { createCrd, mergePatch, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { createFleet, INSTALL, publishedCas, SECRET, servedBy, setCaBundles } from '../support/fleet.ts';
import { logged } from '../support/log.ts';

// Each fleet checks, when its test ends, that no delete succeeded and that the objects are untouched.

const plane = useControlPlane();
const crd = widgets();
const installed = {};

beforeAll(async () => {
  await createCrd(plane, crd, [objectOf(crd, 'precious')]);
  Object.assign(installed, await installGuard(plane));
});

const issuer = issuerFor(['crd-keeper.crd-keeper.svc']);

/** A Secret's data, with a CA and a pair that were issued at `at`. */
async function secretOf(at, lifetimeMs) {
  const signer = await issuer.ca(at, lifetimeMs);
  return encodeSecret({ cas: [signer.certificate], signer, pair: await issuer.serving(signer, at, lifetimeMs) });
}

const [sound, expired] = [await secretOf(Date.now(), 86_400_000), await secretOf(Date.now() - 120_000, 60_000)];
const newFleet = (secret = sound) => createFleet(plane, installed, crd, secret);
const setSecret = (stringData) => mergePatch(plane, SECRET, { stringData });
const kubectl = (...args) => must(plane.kubectl(['-n', 'crd-keeper', ...args]));
const stored = async () => decodeSecret(await readTlsSecret(plane.api, INSTALL));
const distinct = (lists) => [...new Set(lists.map(String))];

/** The Secret's contents, once they are sound and every replica serves its pair. */
async function agreed(replicas) {
  const check = async () => {
    const secret = await stored();
    const served = await Promise.all(replicas.map(servedBy));
    return secret.signer && served.every(({ fingerprint256 }) => fingerprint256 === secret.pair?.certificate.id);
  };
  await expect.poll(check).toBe(true);
  return stored();
}

test('three replicas that start at once with no Secret make one CA', async () => {
  const fleet = await newFleet(null);
  const starting = Promise.all([fleet.add(), fleet.add(), fleet.add()]);
  await fleet.failuresDuring(() => starting);
  const replicas = await starting;
  await fleet.working();
  const { signer } = await agreed(replicas);
  expect(distinct(await publishedCas(plane))).toEqual([signer.certificate.id]);
  expect(await logged(replicas, 'wrote the TLS Secret')).toHaveLength(1);
});

test('no call fails through a leaf renewal and a CA rollover', async () => {
  const fleet = await newFleet();
  const replicas = await fleet.start(2, { args: ['--cert-lifetime=3m', '--ca-lifetime=10m'] });
  // These start out part-used, so that renewal comes in seconds and still has a minute in which to finish.
  const dueIn = (ms) => [Date.now() + ms - 120_000, 180_000];
  const secondsLeft = ({ certificate }) => (certificate.notAfter - Date.now()) / 1000;

  const renewal = async () => {
    const { cas, signer } = await stored();
    const pair = await issuer.serving(signer, ...dueIn(3000));
    await setSecret(encodeSecret({ cas, signer, pair }));
    await expect.poll(async () => (await stored()).pair.key === pair.key).toBe(false);
    const renewed = await agreed(replicas);
    expect(renewed.signer.certificate.id).toBe(signer.certificate.id);
    expect(secondsLeft(renewed.pair)).toBeLessThan(180);
  };
  expect(await fleet.failuresDuring(renewal, { newConnections: true })).toEqual([]);

  const rollover = async () => {
    await setSecret(await secretOf(...dueIn(9000)));
    const rolledOver = ({ signer, pair }) => secondsLeft(signer) > 180 && pair.certificate.signedBy(signer.certificate);
    await expect.poll(() => stored().then(rolledOver), { timeout: 60_000 }).toBe(true);
    expect(secondsLeft((await agreed(replicas)).signer)).toBeLessThan(600);
  };
  expect(await fleet.failuresDuring(rollover, { newConnections: true })).toEqual([]);
  await fleet.working();
});

test('no call fails through a rolling restart, which leaves the Secret alone', async () => {
  const fleet = await newFleet();
  const replicas = await fleet.start(2);
  const secret = await plane.api.json({ path: SECRET });
  const restart = async () => {
    for (const replica of replicas) {
      await fleet.add();
      await replica.stop('SIGTERM');
      expect(await replica.exited).toBe(0);
    }
  };
  expect(await fleet.failuresDuring(restart)).toEqual([]);
  await fleet.working();
  expect(await plane.api.json({ path: SECRET })).toEqual(secret);
});

test('no call fails when the Secret is deleted, corrupted or replaced by an expired one', async () => {
  const fleet = await newFleet();
  const replicas = await fleet.start(2);
  const damages = {
    deleted: () => plane.api.json({ method: 'DELETE', path: SECRET }),
    'a corrupted key': () => setSecret({ 'tls.key': 'garbage' }),
    'a corrupted CA': () => setSecret({ 'ca.crt': 'garbage' }),
    expired: () => setSecret(expired),
  };
  for (const [name, damage] of Object.entries(damages)) {
    const before = await servedBy(replicas[0]);
    const recover = () => damage().then(() => agreed(replicas));
    expect(await fleet.failuresDuring(recover, { newConnections: true }), name).toEqual([]);
    expect((await servedBy(replicas[0])).fingerprint256, name).not.toBe(before.fingerprint256);
    await fleet.working();
  }
});

test('a replica that starts on an expired Secret recovers', async () => {
  const fleet = await newFleet(expired);
  await setCaBundles(plane, expired['ca.crt']);
  await fleet.failuresDuring(fleet.add);
  await fleet.working();
  expect(distinct(await publishedCas(plane))).toEqual([(await stored()).signer.certificate.id]);
});

test('the caBundles come back when wiped, overwritten or re-created, and survive the manifests being applied', async () => {
  const fleet = await newFleet();
  await fleet.start(2);
  const before = await publishedCas(plane);
  const recreate = () => kubectl('delete', 'mutatingwebhookconfiguration', 'crd-keeper').then(installed.apply);
  for (const damage of [() => setCaBundles(plane, ''), () => setCaBundles(plane, 'garbage'), recreate]) {
    await fleet.failuresDuring(async () => {
      await damage();
      await expect.poll(() => publishedCas(plane)).toEqual(before);
    });
    await fleet.working();
  }
  expect(await fleet.failuresDuring(installed.apply, { newConnections: true })).toEqual([]);
  expect(await publishedCas(plane)).toEqual(before);
});

/** Shows that the watches on the webhook configurations and the policy deliver. */
async function expectWatchesAlive(fleet) {
  const path = subPath(corePath('crd-keeper', 'configmaps'), 'crd-keeper-policy');
  const setPolicy = (text) =>
    mergePatch(plane, path, { data: { 'policy.yaml': `apiVersion: crd-keeper/v1\n${text}` } });
  const before = await publishedCas(plane);
  await setCaBundles(plane, '');
  await expect.poll(() => publishedCas(plane)).toEqual(before);
  await setPolicy('showObjectNames: false');
  await expect.poll(fleet.tryDelete).toMatch(/^(?!.*precious).*\[objects-deleted\]/s);
  await setPolicy('');
  await expect.poll(fleet.tryDelete).toMatch(/precious/);
}

test('a killed replica and a restarted API server need no manual step', async () => {
  const fleet = await newFleet();
  const [killed, survivor] = await fleet.start(2);
  await fleet.failuresDuring(() => killed.stop('SIGKILL'));
  await fleet.working();
  await fleet.failuresDuring(plane.restartApiServer);
  await fleet.working();
  await expectWatchesAlive(fleet);
  expect(survivor.running()).toBe(true);
});

test('replicas ride out dropped watches and an API server that they cannot reach', async () => {
  const fleet = await newFleet();
  const port = await freePort();
  let backends = [Number(new URL(plane.api.server).port)];
  const reachable = backends;
  const network = await startBalancer(port, () => backends);
  onTestFinished(network.stop);
  const kubeconfig = join(plane.dir, 'kubeconfig-indirect');
  const direct = await readFile(installed.kubeconfig, 'utf8');
  await writeFile(kubeconfig, direct.replace(plane.api.server, `https://127.0.0.1:${port}`));

  const [early] = await fleet.start(1, { kubeconfig });
  await fleet.failuresDuring(async () => {
    backends = [];
    network.cut();
    const late = await fleet.launch({ kubeconfig });
    await expect.poll(late.output).toMatch(/cannot keep the certificates up to date/);
    expect(await fleet.tryDelete()).toMatch(/\[check-incomplete\]/);
    expect([await early.ready(), await late.ready()]).toEqual([true, false]);
    backends = reachable;
  });
  await fleet.working();
  await fleet.failuresDuring(async () => {
    network.cut();
    await expectWatchesAlive(fleet);
  });
});

test('an expired watch is started again', async () => {
  const path = corePath('default', 'configmaps');
  // A guard's watch starts from a fresh list, so only an old resourceVersion gets the API server to expire it.
  const stream = ({ query, ...request }) =>
    plane.api.stream({ ...request, query: query.watch ? { ...query, resourceVersion: '1' } : query });
  const stop = new AbortController();
  onTestFinished(() => stop.abort());
  const seen = [];
  void followObject({ ...plane.api, stream }, path, 'late', {
    onValue: (object) => seen.push(object?.metadata.name),
    onError: ({ code }) => seen.push(code),
    signal: stop.signal,
  });
  await expect.poll(() => seen).toContain(410);
  await plane.api.json({ method: 'POST', path, body: { metadata: { name: 'late' } } });
  await expect.poll(() => seen).toContain('late');
});

test('a rotated token is used once the old one is revoked', async () => {
  const fleet = await newFleet();
  await kubectl('create', 'secret', 'generic', 'lease');
  const token = await kubectl(
    'create',
    'token',
    'crd-keeper',
    '--bound-object-kind=Secret',
    '--bound-object-name=lease',
  );
  const tokenFile = join(plane.dir, 'token');
  await writeFile(tokenFile, token);
  await fleet.start(1, { kubeconfig: await plane.kubeconfigFor({ tokenFile }) });
  const old = connect({ kubeconfig: await plane.kubeconfigFor({ token: token.trim() }) });
  const rotate = async () => {
    await writeFile(`${tokenFile}.new`, await kubectl('create', 'token', 'crd-keeper'));
    await rename(`${tokenFile}.new`, tokenFile);
    await kubectl('delete', 'secret', 'lease');
    await waitFor('the old token to be refused', () =>
      old.json({ path: apiPath`/apis` }).then(
        () => false,
        ({ code }) => code === 401,
      ),
    );
  };
  expect(await fleet.failuresDuring(rotate)).toEqual([]);
  await fleet.working();
  await expectWatchesAlive(fleet);
});

test('with list permission withdrawn, the denial names it', async () => {
  const fleet = await newFleet();
  await fleet.start(1);
  await fleet.failuresDuring(async () => {
    await kubectl('delete', 'clusterrole', 'crd-keeper-objects');
    await expect.poll(fleet.tryDelete).toMatch(/\[check-incomplete\]/);
    expect(await fleet.tryDelete()).toContain(`cannot list resource "widgets" in API group "${crd.spec.group}"`);
    await installed.apply();
  });
  await fleet.working();
});
