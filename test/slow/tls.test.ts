import { X509Certificate } from 'node:crypto';
import { mkdir, mkdtemp, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { installGuard, MAIN } from '../../scripts/control-plane/guard.ts';
import { must, run } from '../../scripts/control-plane/process.ts';
import { JSON_PATCH } from '../../src/client/api.ts';
import { ifFound } from '../../src/client/errors.ts';
import { subPath, VALIDATING_WEBHOOKS } from '../../src/client/paths.ts';
import { createCrd, useControlPlane } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { createFleet, publishedCas, SECRET, servedBy, setCaBundles } from '../support/fleet.ts';
import { logged } from '../support/log.ts';

const HOST = 'crd-keeper.crd-keeper.svc';
const root = await mkdtemp(join(tmpdir(), 'crd-keeper-'));
afterAll(() => rm(root, { recursive: true }));

const filesIn = (dir) => ({ dir, ca: join(dir, 'ca.crt'), cert: join(dir, 'tls.crt'), key: join(dir, 'tls.key') });
const text = (file) => readFile(file, 'utf8');
const fingerprint = async (file) => new X509Certificate(await text(file)).fingerprint256;

/** A P-256 CA and a pair that it signed. The CA is an intermediate if it is `under` another. */
async function ecdsa(name, extension, { under } = {}) {
  const files = filesIn(join(root, name));
  await mkdir(files.dir);
  const caKey = join(files.dir, 'ca.key');
  const issue = (subject, cert, key, more) =>
    must(
      run('openssl', [
        ...['req', '-config', '/dev/null', '-x509', '-nodes', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256'],
        ...['-subj', `/CN=${subject}`, '-out', cert, '-keyout', key, ...more],
      ]),
    );
  const parent = under ? ['-CA', under.ca, '-CAkey', join(under.dir, 'ca.key')] : [];
  await issue(`${name} CA`, files.ca, caKey, [...parent, '-addext', 'basicConstraints=critical,CA:TRUE']);
  const added = extension ? ['-addext', extension] : [];
  await issue(name, files.cert, files.key, ['-CA', files.ca, '-CAkey', caKey, ...added]);
  return files;
}

const client = await ecdsa('kube-apiserver', 'extendedKeyUsage=clientAuth');
const stranger = await ecdsa('stranger', 'extendedKeyUsage=clientAuth');
const server = await ecdsa('server', `subjectAltName=DNS:${HOST}`);

/** Has the API server present `client` to every webhook. */
async function admissionConfig() {
  const [file, kubeConfigFile] = [join(root, 'admission.json'), join(root, 'webhook-kubeconfig.json')];
  const users = [{ name: '*', user: { 'client-certificate': client.cert, 'client-key': client.key } }];
  const apiVersion = 'apiserver.config.k8s.io/v1';
  const configuration = { apiVersion, kind: 'WebhookAdmissionConfiguration', kubeConfigFile };
  const plugins = ['ValidatingAdmissionWebhook', 'MutatingAdmissionWebhook'].map((name) => ({ name, configuration }));
  await writeFile(kubeConfigFile, JSON.stringify({ apiVersion: 'v1', kind: 'Config', users }));
  await writeFile(file, JSON.stringify({ apiVersion, kind: 'AdmissionConfiguration', plugins }));
  return file;
}

const plane = useControlPlane({ apiServerArgs: [`--admission-control-config-file=${await admissionConfig()}`] });
const crd = widgets();
const installed = {};

beforeAll(async () => {
  await createCrd(plane, crd, [objectOf(crd, 'precious')]);
  Object.assign(installed, await installGuard(plane));
});

const newFleet = () => createFleet(plane, installed, crd);
const pairArgs = ({ cert, key }) => [`--tls-cert-file=${cert}`, `--tls-key-file=${key}`];
const fileArgs = (files) => [...pairArgs(files), `--tls-ca-file=${files.ca}`];
const readiness = ({ healthPort }) => fetch(`http://127.0.0.1:${healthPort}/readyz`).then((answer) => answer.text());

/** A folder laid out as a kubelet mounts a Secret. `swap` points it at other files in one step. */
async function mount(first) {
  const files = filesIn(await mkdtemp(join(root, 'mount-')));
  const swap = async ({ dir }) => {
    await symlink(dir, join(files.dir, '..next'));
    await rename(join(files.dir, '..next'), join(files.dir, '..data'));
  };
  await swap(first);
  for (const name of ['ca.crt', 'tls.crt', 'tls.key']) await symlink(join('..data', name), join(files.dir, name));
  return { ...files, swap };
}

test('the files of `certs` are served, then swapped for ECDSA ones, a replica at a time, with no failed call', async () => {
  const fleet = await newFleet();
  const rsa = filesIn(join(root, 'rsa/certs'));
  await mkdir(join(root, 'rsa'));
  await must(run(process.execPath, [MAIN, 'certs'], { cwd: join(root, 'rsa') }));
  const mounts = [await mount(rsa), await mount(rsa)];
  const replicas = await Promise.all(mounts.map((files) => fleet.add({ args: fileArgs(files) })));
  await fleet.working();
  const keyTypes = () => Promise.all(replicas.map(async (each) => (await servedBy(each)).publicKey.asymmetricKeyType));

  const swap = async () => {
    await mounts[0].swap(server);
    await expect.poll(keyTypes).toEqual(['ec', 'rsa']);
    await mounts[1].swap(server);
    await expect.poll(keyTypes).toEqual(['ec', 'ec']);
  };
  expect(await fleet.failuresDuring(swap, { newConnections: true })).toEqual([]);
  await fleet.working();
  expect(await ifFound(plane.api.json({ path: SECRET }))).toBeUndefined();
  // Each configuration was written for the first CA and for the second, and never back again.
  expect(await logged(replicas, 'wrote caBundle')).toHaveLength(4);
});

test('a replica waits for missing files, and keeps its last good pair when they break', async () => {
  const fleet = await newFleet();
  const files = await mount({ dir: join(root, 'nowhere') });
  const replica = await fleet.launch({ args: fileArgs(files) });
  await expect.poll(() => readiness(replica)).toMatch(/cannot use .*tls\.crt.*ENOENT/);
  await files.swap(server);
  await fleet.working();

  const mismatch = async () => {
    await rm(files.key);
    await symlink(stranger.key, files.key);
    await expect.poll(replica.output).toMatch(/the key does not belong to the certificate/);
  };
  expect(await fleet.failuresDuring(mismatch, { newConnections: true })).toEqual([]);
  await fleet.working();
});

test('without a CA file the caBundles are left to others, and readiness follows them', async () => {
  const fleet = await newFleet();
  const replica = await fleet.launch({ args: pairArgs(server) });
  const untrusted = /the caBundle of crds\.crd-keeper\.internal has no valid CA/;
  await expect.poll(() => readiness(replica)).toMatch(untrusted);
  expect(await replica.ready()).toBe(false);
  expect((await publishedCas(plane)).flat()).toEqual([]);

  await setCaBundles(plane, await text(server.ca));
  await fleet.working();

  await setCaBundles(plane, await text(stranger.ca));
  await expect.poll(() => readiness(replica)).toMatch(untrusted);
  expect(new Set((await publishedCas(plane)).flat())).toEqual(new Set([await fingerprint(stranger.ca)]));
});

test('a certificate for another name is never ready', async () => {
  const fleet = await newFleet();
  const replica = await fleet.launch({
    args: fileArgs(await ecdsa('local', `subjectAltName=DNS:${HOST}.cluster.local`)),
  });
  await expect.poll(() => readiness(replica)).toContain(`not a server certificate for ${HOST}`);
  expect(await replica.ready()).toBe(false);
});

test('a missing webhook configuration does not hold up an install, and is filled in when it comes', async () => {
  const fleet = await newFleet();
  const both = 'validatingwebhookconfiguration,mutatingwebhookconfiguration';
  onTestFinished(installed.apply);
  await must(plane.kubectl(['delete', both, 'crd-keeper']));
  const replica = await fleet.add();
  const registered = async () => (await replica.metrics()).match(/(?<=^crd_keeper_webhook_registered\S+ )\d/gm);
  expect(await registered()).toEqual(['0', '0']);
  await installed.apply();
  await expect.poll(registered).toEqual(['1', '1']);
  await fleet.working();
  const expiry = Date.parse((await servedBy(replica)).validTo) / 1000;
  expect(await replica.metrics()).toContain(`expiry_timestamp_seconds{certificate="serving"} ${expiry}\n`);
});

test('only the caBundles and paths of our own webhooks are written, and a platform’s edits stay', async () => {
  const fleet = await newFleet();
  const path = subPath(VALIDATING_WEBHOOKS, 'crd-keeper');
  const clientConfig = { service: { name: 'other', namespace: 'crd-keeper' } };
  const foreign = { name: 'other.example.com', clientConfig, sideEffects: 'None', admissionReviewVersions: ['v1'] };
  const selector = { matchExpressions: [{ key: 'control-plane', operator: 'DoesNotExist' }] };
  const body = [
    { op: 'add', path: '/webhooks/0/namespaceSelector', value: selector },
    { op: 'add', path: '/webhooks/-', value: foreign },
  ];
  const before = await plane.api.json({ method: 'PATCH', path, body, contentType: JSON_PATCH });
  await fleet.start(2);
  const after = await plane.api.json({ path });
  const caBundle = (await plane.api.json({ path: SECRET })).data['ca.crt'];
  const filled = ({ clientConfig: { service }, ...webhook }) => ({
    ...webhook,
    clientConfig: { service: { ...service, path: expect.any(String) }, caBundle },
  });
  expect(after.webhooks).toEqual(before.webhooks.map((each) => (each.name === foreign.name ? each : filled(each))));
  // One write of the caBundles, and each replica's new paths.
  expect(after.metadata.generation).toBe(before.metadata.generation + 3);
});

/** Posts an empty review straight to a replica, and resolves to the status code or to 'refused'. */
async function post({ port, pathOf }, files = undefined, trusted = server) {
  const identity = files && { cert: await text(files.cert), key: await text(files.key) };
  const options = {
    host: '127.0.0.1',
    port,
    path: await pathOf('/validate'),
    method: 'POST',
    agent: false,
    ...identity,
  };
  const trust = { ca: await text(trusted.ca), servername: HOST };
  return new Promise((resolve) => {
    request({ ...options, ...trust, headers: { 'content-type': 'application/json' } }, (answer) =>
      resolve(answer.resume().statusCode),
    )
      .on('error', () => resolve('refused'))
      .end('{}');
  });
}

test('with a client CA, the API server is answered and other callers are not', async () => {
  const fleet = await newFleet();
  const args = [...fileArgs(server), `--client-ca-file=${client.ca}`, '--client-name=kube-apiserver'];
  const [replica] = await fleet.start(1, { args });
  expect([await post(replica, client), await post(replica, stranger), await post(replica)]).toEqual([
    400,
    'refused',
    'refused',
  ]);
  await expect.poll(replica.output).toContain('a TLS handshake failed');
});

test('a server that expects another client refuses the API server, and the delete fails closed', async () => {
  const fleet = await newFleet();
  const otherName = await fleet.add({
    args: [...fileArgs(server), `--client-ca-file=${client.ca}`, '--client-name=x'],
  });
  await expect.poll(() => fleet.tryDelete().then(otherName.output)).toMatch(/kube-apiserver\S+ is not allowed/);
  expect(await fleet.tryDelete()).toMatch(/failed calling webhook/);
  await otherName.stop();

  // The API server trusts this certificate by now, so only the replica can be the one that refuses.
  const otherCa = await fleet.add({ args: [...fileArgs(server), `--client-ca-file=${stranger.ca}`] });
  await expect.poll(fleet.endpoints).toEqual([otherCa]);
  expect(await post(otherCa, stranger)).toBe(400);
  expect(await fleet.tryDelete()).toMatch(/failed calling webhook/);
});

test('the client CA is rotated without a restart, and outlives a broken file and a new pair', async () => {
  const fleet = await newFleet();
  const bundle = async (...contents) => {
    const files = filesIn(await mkdtemp(join(root, 'bundle-')));
    await writeFile(files.ca, contents.join(''));
    return files;
  };
  const [pair, cas] = [await mount(server), await mount(stranger)];
  const replica = await fleet.add({ args: [...fileArgs(pair), `--client-ca-file=${cas.ca}`] });
  const answers = (trusted) => Promise.all([stranger, client, undefined].map((as) => post(replica, as, trusted)));
  expect(await answers()).toEqual([400, 'refused', 'refused']);

  await cas.swap(await bundle(await text(stranger.ca), await text(client.ca)));
  await expect.poll(answers).toEqual([400, 400, 'refused']);
  await fleet.working();

  const rotate = async () => {
    await cas.swap(client);
    await expect.poll(answers).toEqual(['refused', 400, 'refused']);
    await cas.swap(await bundle(''));
    await expect.poll(replica.output).toMatch(/there is no PEM certificate.*the client CA was not loaded/);
    expect(await answers()).toEqual(['refused', 400, 'refused']);
    const next = await ecdsa('next', `subjectAltName=DNS:${HOST}`);
    await pair.swap(next);
    await expect.poll(() => answers(next)).toEqual(['refused', 400, 'refused']);
  };
  expect(await fleet.failuresDuring(rotate, { newConnections: true })).toEqual([]);
});

test('a client CA file with no certificate stops the start, since no caller could be answered', async () => {
  const replica = await (await newFleet()).launch({ args: [...fileArgs(server), `--client-ca-file=${client.key}`] });
  await expect.poll(replica.output).toContain(`there is no PEM certificate in ${client.key}`);
  await expect.poll(replica.running).toBe(false);
});

test('a pair that Node refuses to serve does not hold up a new client CA', async () => {
  const fleet = await newFleet();
  const weak = filesIn(await mkdtemp(join(root, 'weak-')));
  await writeFile(weak.ca, await text(server.ca));
  await must(
    run('openssl', [
      ...['req', '-config', '/dev/null', '-x509', '-nodes', '-newkey', 'rsa:512', '-subj', '/CN=weak'],
      ...['-out', weak.cert, '-keyout', weak.key, '-addext', `subjectAltName=DNS:${HOST}`],
      ...['-CA', server.ca, '-CAkey', join(server.dir, 'ca.key')],
    ]),
  );
  const [pair, cas] = [await mount(server), await mount(stranger)];
  const replica = await fleet.add({ args: [...fileArgs(pair), `--client-ca-file=${cas.ca}`] });
  await pair.swap(weak);
  await expect.poll(replica.output).toContain('key too small');
  await cas.swap(client);
  await expect.poll(() => post(replica, client)).toBe(400);
});

test('an intermediate is trusted without its root, as the client CA and as the CA in caBundle', async () => {
  const fleet = await newFleet();
  const serving = await ecdsa('issued', `subjectAltName=DNS:${HOST}`, { under: server });
  const caller = await ecdsa('caller', 'extendedKeyUsage=clientAuth', { under: stranger });
  const cas = join(root, 'with-intermediate.crt');
  await writeFile(cas, (await text(client.ca)) + (await text(caller.ca)));
  const [replica] = await fleet.start(1, { args: [...fileArgs(serving), `--client-ca-file=${cas}`] });
  expect(await publishedCas(plane)).toContainEqual([await fingerprint(serving.ca)]);
  // The stranger's certificate is from the intermediate's root, which the file does not hold.
  const chain = { ca: join(root, 'chain.crt') };
  await writeFile(chain.ca, (await text(server.ca)) + (await text(serving.ca)));
  const answers = await Promise.all([caller, stranger].map((as) => post(replica, as, chain)));
  expect(answers).toEqual([400, 'refused']);
});
