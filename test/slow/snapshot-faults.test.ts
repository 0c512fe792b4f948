import { afterEach, beforeAll, expect, test } from 'vitest';
import { installGuard, startGuard } from '../../scripts/control-plane/guard.ts';
import { freePort, must, waitFor } from '../../scripts/control-plane/process.ts';
import { collectionPath, corePath, subPath } from '../../src/client/paths.ts';
import { listSnapshots } from '../../src/recovery/snapshots/list.ts';
import { openSnapshot } from '../../src/recovery/snapshots/open.ts';
import { accountWith, cliJson, fileOf } from '../support/cli.ts';
import { createObject, mergePatch, objectPath, useControlPlane } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { startRelay } from '../support/relay.ts';
import { post, reviewOf } from '../support/reviews.ts';
import {
  contentsOf,
  incompressible,
  savedSnapshots,
  snapshotsOf,
  undoIdIn,
  withObjects,
} from '../support/snapshots.ts';
import { deleteCrd, eventually, expectDenied, expectIntact } from '../support/verdicts.ts';

const plane = useControlPlane({ controllers: true });
const INDEX = subPath(corePath('crd-keeper', 'configmaps'), 'crd-keeper-snapshots');
const crds = {};
const running = [];

beforeAll(async () => {
  plane.installed = await installGuard(plane);
  plane.policy = fileOf(plane, {
    apiVersion: 'crd-keeper/v1',
    exceptions: [
      { crds: ['*.warn.example.com'], mode: 'warn' },
      { crds: ['*.required.example.com'], mode: 'warn', snapshots: 'required' },
    ],
  });
  const wanted = {
    'retried.deny': [3],
    'killed.warn': [3, incompressible(300)],
    'orphaned.deny': [3],
    'raced.deny': [3],
    'slow.required': [3],
    'slow.warn': [3],
    'kept.warn': [1, incompressible(200)],
    'forged.warn': [1, incompressible(200)],
    'denied.deny': [1, incompressible(200)],
    'next.warn': [1, incompressible(200)],
    'last.required': [1, incompressible(200)],
    'huge.warn': [2, incompressible(300)],
    'old.warn': [1],
    'forbidden.warn': [1],
    'forbidden.required': [1],
  };
  const creations = Object.entries(wanted).map(async ([name, [count, body]]) => {
    const crd = widgets([version('v1', FREE_FORM, { subresources: { status: {} } })], { group: `${name}.example.com` });
    crds[name] = await withObjects(plane, count, body, crd);
  });
  await Promise.all(creations);
});

afterEach(async () => {
  await Promise.all(running.splice(0).map((part) => part.stop()));
  await must(plane.kubectl(['delete', 'secrets', '-n', 'crd-keeper', '-l', 'crd-keeper/snapshot']));
  await must(plane.kubectl(['delete', 'configmap', 'crd-keeper-snapshots', '-n', 'crd-keeper', '--ignore-not-found']));
});

async function server({ args = [], ...options } = {}) {
  const guard = await startGuard(plane, plane.installed, { ...options, args: [`--policy=${plane.policy}`, ...args] });
  running.push(guard);
  return guard;
}

async function relayed() {
  const relay = await startRelay(plane, plane.installed.kubeconfig);
  running.push(relay);
  return relay;
}

const pathOf = (crd, name) => objectPath(crd, objectOf(crd, name));
const entries = async () => JSON.parse((await plane.api.json({ path: INDEX })).data['index.json']).entries;
const metric = async (guard, series) =>
  Number((await guard.metrics()).split(`\ncrd_keeper_${series} `)[1]?.split('\n')[0] ?? 0);

/** Makes the index say that this much time has passed. */
async function age(milliseconds) {
  const page = JSON.parse((await plane.api.json({ path: INDEX })).data['index.json']);
  for (const entry of page.entries) entry.touchedAt -= milliseconds;
  await mergePatch(plane, INDEX, { data: { 'index.json': JSON.stringify(page) } });
}

/** Holds back each list of whole objects until `release` is called, and after that every further one for good. */
function holdLists(relay) {
  let release = () => {};
  let hold = new Promise((resolve) => {
    release = resolve;
  });
  relay.before = (url) => /widgets\?.*limit=\d\d/.test(url) && hold;
  return () => {
    hold = new Promise(() => {});
    release();
  };
}

test('a retry loop through two replicas makes one copy, whatever a controller reports meanwhile', async () => {
  const crd = crds['retried.deny'];
  const replicas = await Promise.all([server(), server({ port: await freePort() })]);
  const deny = async () => {
    for (const answer of await Promise.all(replicas.map((replica) => post(replica, reviewOf(crd))))) {
      expect(answer.allowed).toBe(false);
    }
  };
  await deny();
  await eventually(entries, (it) => it.toMatchObject([{ marks: expect.anything() }]));
  const [first] = await snapshotsOf(plane, crd);
  for (let round = 0; round < 3; round++) {
    await mergePatch(plane, subPath(pathOf(crd, 'w0'), 'status'), { status: { round } });
    await deny();
  }
  // A stopping server finishes its snapshots first.
  await replicas.pop().stop('SIGINT');
  expect(await snapshotsOf(plane, crd)).toEqual([first]);

  await mergePatch(plane, pathOf(crd, 'w0'), { spec: { n: 'edited' } });
  await deny();
  const ids = async () => (await snapshotsOf(plane, crd)).map(({ id }) => id);
  await eventually(ids, (it) => it.toEqual([expect.not.stringContaining(first.id)]));
  const [second] = await ids();

  for (const name of ['w0', 'w1']) {
    await plane.api.text({ method: 'DELETE', path: pathOf(crd, name) });
    await deny();
  }
  await replicas.pop().stop('SIGINT');
  expect(await ids()).toEqual([second]);
  expect(await cliJson(plane, ['undo', crd.metadata.name, '--yes'])).toMatchObject({ restored: { restored: 2 } });
  expect((await contentsOf(plane, crd)).w0.spec).toEqual({ n: 'edited' });
});

test('a server that is killed at any step leaves nothing that passes for complete, and the next one clears up', async () => {
  const crd = crds['killed.warn'];
  const isSnapshotWrite = (url, method) => method !== 'GET' && /\/(configmaps|secrets)(\?|\/[\w-]+-snapshot)/.test(url);
  await (await server()).stop();
  // The index, the first part, the index, the last part, and the index.
  for (const writes of [1, 2, 3, 4]) {
    const relay = await relayed();
    const guard = await server({ kubeconfig: relay.kubeconfig, wait: 'ready' });
    let started = 0;
    relay.before = (url, method) => isSnapshotWrite(url, method) && ++started > writes && new Promise(() => {});
    const answer = post(guard, reviewOf(crd)).catch(() => 'cut off');
    await waitFor('the snapshot to be midway', async () => started > writes, guard);
    await guard.stop();
    await answer;
  }
  const left = await snapshotsOf(plane, crd);
  expect(left.map(({ contents }) => Boolean(contents))).toEqual([true, false, false]);
  await expect(openSnapshot(plane.api, left[1])).rejects.toThrow('incomplete');

  await age(61_000);
  await server();
  await eventually(entries, (it) => it.toMatchObject([{ id: left[0].id, stage: 'saved' }]));
  expect(await snapshotsOf(plane, crd)).toEqual([left[0]]);
  expect((await openSnapshot(plane.api, left[0])).copy.manifest.objects).toBe(3);
});

/** Has a replica deny the delete and stall in its snapshot, and then deletes the objects as Argo CD would. */
async function denyAndStall(crd) {
  const relay = await relayed();
  const replica = await server({ kubeconfig: relay.kubeconfig, port: await freePort() });
  const release = holdLists(relay);
  expect((await post(replica, reviewOf(crd))).allowed).toBe(false);
  await eventually(entries, (it) => it.toMatchObject([{ stage: 'writing' }]));
  await plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
  return { replica, release };
}

test("the delete of the emptied CRD waits for another replica's snapshot", async () => {
  const crd = crds['raced.deny'];
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  const { release } = await denyAndStall(crd);
  let polls = 0;
  relay.before = (url) => url.includes('crd-keeper-snapshots') && ++polls === 6 && release();
  await must(deleteCrd(plane, crd));
  expect(await snapshotsOf(plane, crd)).toMatchObject([{ contents: { objects: 3 } }]);
});

test('the snapshot of a denial whose server was killed is made by another, at the same revision', async () => {
  const crd = crds['orphaned.deny'];
  const before = await contentsOf(plane, crd);
  await server();
  await (await denyAndStall(crd)).replica.stop();
  await age(10_000);
  await must(deleteCrd(plane, crd));
  const result = await cliJson(plane, ['undo', crd.metadata.name, '--yes']);
  expect(result).toMatchObject({ code: 0, snapshot: { reason: 'denied', user: 'u' } });
  expect(await contentsOf(plane, crd)).toEqual(before);
});

test('a slow snapshot: best-effort goes on, and required denies until another replica has brought it up to date', async () => {
  const [crd, optional] = [crds['slow.required'], crds['slow.warn']];
  const relay = await relayed();
  const first = await server({ kubeconfig: relay.kubeconfig });
  const release = holdLists(relay);
  const [denied, admitted] = await Promise.all([deleteCrd(plane, crd), deleteCrd(plane, optional)]);
  expect(expectDenied(denied)).toContain('still being made');
  expect(admitted).toMatchObject({ code: 0, stderr: expect.stringContaining('still being made') });
  expect(admitted.stderr).not.toContain('--snapshot');
  release();
  await eventually(entries, (it) =>
    it.toContainEqual(expect.objectContaining({ crd: crd.metadata.name, stage: 'saved' })),
  );
  await first.stop();

  await mergePatch(plane, pathOf(crd, 'w0'), '{"spec":{"n":9007199254740993,"text":"a\u2028b"}}');
  await plane.api.text({ method: 'DELETE', path: pathOf(crd, 'w1') });
  await createObject(plane, crd, objectOf(crd, 'late', { spec: { n: 9 } }));
  const before = await contentsOf(plane, crd);
  await server({ kubeconfig: relay.kubeconfig });
  const id = undoIdIn((await deleteCrd(plane, crd)).stderr, crd);
  expect(await cliJson(plane, ['undo', crd.metadata.name, '--yes', '--snapshot', id])).toMatchObject({
    code: 0,
    snapshot: { base: expect.any(String), objects: 3 },
  });
  expect(await contentsOf(plane, crd)).toEqual(before);
  expect(await plane.api.text({ path: pathOf(crd, 'w0') })).toContain('9007199254740993');
});

test('denied and forged requests give way to an admitted change, and never push one out', async () => {
  const guard = await server({ args: ['--snapshot-max-size=500Ki'] });
  const ids = async () => (await listSnapshots(plane.api, 'crd-keeper')).map(({ id }) => id);
  const admit = async (name) => undoIdIn((await deleteCrd(plane, crds[name])).stderr, crds[name]);
  const forge = (username) => post(guard, reviewOf(crds['forged.warn'], null, { userInfo: { username } }));

  const tooLarge = await deleteCrd(plane, crds['huge.warn']);
  expect(tooLarge).toMatchObject({ code: 0, stderr: expect.stringContaining('larger than the limit of 500 KiB') });
  expect(await ids()).toEqual([]);

  const kept = await admit('kept.warn');
  expectDenied(await deleteCrd(plane, crds['denied.deny']));
  await savedSnapshots(plane, crds['denied.deny'], 1);
  await eventually(entries, (it) => it.toMatchObject([{}, { marks: expect.anything() }]));
  for (const username of ['a', 'b', 'c']) await forge(username);
  await age(61_000);
  for (const username of ['d', 'e']) await forge(username);
  expectDenied(await deleteCrd(plane, crds['denied.deny']));
  await eventually(
    () => metric(guard, 'snapshots_total{reason="denied",result="failed"}'),
    (it) => it.toBe(1),
  );
  expect(await ids()).toEqual([expect.any(String), kept]);

  await age(61_000);
  const next = await admit('next.warn');
  expect(await ids()).toEqual([next, kept]);
  expect(await metric(guard, 'snapshot_bytes')).toBeGreaterThan(400 * 1024);
  expect(await metric(guard, 'snapshot_limit_bytes')).toBe(500 * 1024);

  await age(61_000);
  expect(expectDenied(await deleteCrd(plane, crds['last.required']))).toContain('2 snapshots that must be kept');
  await must(plane.kubectl(['delete', 'secrets', '-n', 'crd-keeper', '-l', `crd-keeper/snapshot=${kept}`]));
  const last = await admit('last.required');
  expect(await ids()).toEqual([last, next]);
});

test('a snapshot is removed at its age', async () => {
  const guard = await server({ args: ['--snapshot-max-age=2s'] });
  undoIdIn((await deleteCrd(plane, crds['old.warn'])).stderr, crds['old.warn']);
  await savedSnapshots(plane, crds['old.warn'], 0);
  await eventually(
    () => metric(guard, 'snapshot_bytes'),
    (it) => it.toBe(0),
  );
});

test('with no right to write snapshots, best-effort goes on with a warning and required denies', async () => {
  await (await server()).stop();
  const kubeconfig = await accountWith(plane, 'no-snapshots', [
    { apiGroups: ['*'], resources: ['*'], verbs: ['list', 'watch'] },
    { apiGroups: ['apiextensions.k8s.io', 'admissionregistration.k8s.io'], resources: ['*'], verbs: ['get', 'patch'] },
    { apiGroups: [''], resources: ['secrets'], resourceNames: ['crd-keeper-tls'], verbs: ['get', 'update'] },
    { apiGroups: [''], resources: ['secrets'], verbs: ['create'] },
  ]);
  const guard = await server({ kubeconfig });
  const admitted = await deleteCrd(plane, crds['forbidden.warn']);
  expect(admitted).toMatchObject({ code: 0, stderr: expect.stringContaining('the server lacks a permission') });
  expect(expectDenied(await deleteCrd(plane, crds['forbidden.required']))).toContain('the server lacks a permission');
  await expectIntact(plane, crds['forbidden.required'], 1);
  expect(await listSnapshots(plane.api, 'crd-keeper')).toEqual([]);
  expect(await metric(guard, 'snapshots_total{reason="admitted",result="failed"}')).toBe(2);
});
