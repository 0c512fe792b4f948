// A default install with the real garbage collector, so a hold lasts its real minute.
import { randomUUID } from 'node:crypto';
import { beforeAll, describe, expect, test } from 'vitest';
import { callEtcd } from '../../scripts/control-plane/etcd-client.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { MERGE_PATCH } from '../../src/client/api.ts';
import { ifFound } from '../../src/client/errors.ts';
import { collectionPath, corePath, crdPath, subPath } from '../../src/client/paths.ts';
import { poll } from '../../src/client/poll.ts';
import { timestamp } from '../../src/kube/time.ts';
import { cli, cliJson, fileOf } from '../support/cli.ts';
import { createCrd, createObject, listObjects, objectPath } from '../support/cluster.ts';
import { FREE_FORM, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { collectorCaughtUp, createCore, createOwner, find, ownedBy } from '../support/owners.ts';
import {
  connectAs,
  contentsOf,
  deleteObject,
  forceDelete,
  holdOf,
  inMode,
  STATUS,
  savedSpecs,
  shortcutsFor,
  snapshotsOf,
  untilGone,
  withObjects,
} from '../support/snapshots.ts';
import { approvalIn, deleteCrd, eventually, expectDenied } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true, values: { webhook: { timeoutSeconds: 30 } } });
beforeAll(() => plane.setPolicy({ exceptions: [{ crds: ['*.collect.example.com'], dependents: 'collect' }] }));

const { undo } = shortcutsFor(plane);
const HELD = /crd-keeper denied your delete of the CRD/;
const CLAIM = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
const COLLECTOR = 'system:kube-controller-manager';
const SERVICE = { clusterIP: 'None' };

async function createOwned(resource, spec, ...owners) {
  const collection = corePath('default', resource);
  const body = { metadata: { generateName: 'dependent-', ...ownedBy(...owners) }, spec };
  const created = await plane.api.json({ method: 'POST', path: collection, body });
  return { ...created, path: subPath(collection, created.metadata.name) };
}

const untilCollected = (dependent) =>
  eventually(
    () => find(plane, dependent),
    (it) => it.toBeUndefined(),
  );

/** Asks as the garbage collector would, without waiting for it. */
const isHeld = ({ path }) =>
  connectAs(plane, COLLECTOR)
    .text({ method: 'DELETE', path, query: { dryRun: 'All' } })
    .then(
      () => false,
      (error) => /crd-keeper holds this object/.test(error.message) || Promise.reject(error),
    );

/** Resolves to the refusal of this change of metadata, or to undefined if it would pass. */
const refusalOf = ({ path }, metadata, user = COLLECTOR) =>
  connectAs(plane, user)
    .text({ method: 'PATCH', path, body: { metadata }, contentType: MERGE_PATCH, query: { dryRun: 'All' } })
    .then(
      () => undefined,
      (error) => (error.code === 403 ? error.message : Promise.reject(error)),
    );

const untilSettled = (crd) =>
  eventually(
    async () => (await holdOf(plane, crd))?.deleting,
    (it) => it.toBeUndefined(),
  );

async function expectKept(...dependents) {
  for (const dependent of dependents) {
    const { uid, deletionTimestamp } = (await find(plane, dependent))?.metadata ?? {};
    expect([dependent.path, uid, deletionTimestamp]).toEqual([dependent.path, dependent.metadata.uid, undefined]);
  }
}

const ownerUidOf = async (dependent) => (await find(plane, dependent)).metadata.ownerReferences[0].uid;

const ownerUidsOf = async (dependent) =>
  (await find(plane, dependent))?.metadata.ownerReferences?.map(({ uid }) => uid);
const uidsOf = (...owners) => owners.map(({ metadata }) => metadata.uid);

const untilOwnedBy = (dependent, ...owners) =>
  eventually(
    () => ownerUidsOf(dependent),
    (it) => it.toEqual(uidsOf(...owners)),
  );

/** For a CRD that has the objects w0 to w2. */
async function turnOverUntilSettled(crd) {
  const controller = connectAs(plane, 'controller');
  for await (const { number } of poll({ everyMs: 1000, patienceMs: 120_000 })) {
    await createObject(plane, crd, objectOf(crd, `w${number + 2}`));
    await deleteObject(controller, crd, `w${number - 1}`);
    if (!(await holdOf(plane, crd))?.deleting) break;
  }
}

/** The API server takes no creation time from a client, so this object goes straight into etcd. */
async function createDayOld(crd, name) {
  const creationTimestamp = timestamp(Date.now() - 86_400_000);
  const object = objectOf(crd, name, { metadata: { namespace: 'default', uid: randomUUID(), creationTimestamp } });
  const key = `/registry/${crd.spec.group}/${crd.spec.names.plural}/default/${name}`;
  await callEtcd(plane, 'put', { key: btoa(key), value: btoa(JSON.stringify(object)) });
  return object;
}

describe.concurrent('a denied delete', { timeout: 240_000 }, () => {
  test('keeps kubectl from going on to the objects, until the command in the refusal is run', async () => {
    const { crd, owner, secret } = await createOwner(plane);
    const { stderr } = await plane.kubectl(['delete', '-f', fileOf(plane, crd), '-f', fileOf(plane, owner)]);
    expect(stderr).toContain('[objects-deleted]');
    expect(stderr).toMatch(HELD);
    const all = plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
    await expect(all).rejects.toMatchObject({ code: 403, message: expect.stringMatching(HELD) });
    await expectKept({ ...owner, path: objectPath(crd, owner) }, secret);
    expect(await snapshotsOf(plane, crd)).toEqual([]);

    await deleteObject(connectAs(plane, 'admin2'), crd, 'db', { dryRun: 'All' });
    await must(plane.kubectl(/run: kubectl (.*)/.exec(stderr)[1].split(' ')));
    await deleteObject(plane.api, crd, 'db');
  });

  test.for([3, 4])(
    'keeps helm %i uninstall from deleting the objects of the release, until helm keep',
    async (major) => {
      const [release, crd] = [operatorRelease(plane, major), widgets()];
      await must(release.install('1', { templated: [crd] }));
      await eventually(
        () => release.upgrade('2', { templated: [crd, objectOf(crd, 'db')] }),
        (it) => it.toMatchObject({ code: 0 }),
      );
      const [owner] = await listObjects(plane, crd);
      const secret = await createCore(plane, 'secrets', ownedBy(owner));
      expect((await release.helm('uninstall')).code).toBe(1);
      await expectKept({ ...owner, path: objectPath(crd, owner) }, secret);

      await must(cli(plane, ['helm', 'keep', release.name, '-n', 'default', '--yes']));
      await must(release.helm('uninstall'));
      await eventually(
        () => savedSpecs(plane, crd),
        (it) => it.toHaveProperty('db'),
      );
    },
  );

  test('holds a caller with an awkward name, and nobody whose name is part of it', async () => {
    const crd = await withObjects(plane, 1);
    const caller = connectAs(plane, 'CORP\\kim "k" lee');
    await expect(caller.text({ method: 'DELETE', path: crdPath(crd.metadata.name) })).rejects.toThrow('denied');
    await expect(deleteObject(caller, crd, 'w0')).rejects.toThrow(HELD);
    await deleteObject(connectAs(plane, 'lee'), crd, 'w0', { dryRun: 'All' });
  });

  test('holds nobody once it is approved, and a dry run never does', async () => {
    const crd = await withObjects(plane, 1);
    expectDenied(await deleteCrd(plane, crd, '--dry-run=server'));
    expect(await holdOf(plane, crd)).toBeUndefined();
    await must(plane.kubectl(approvalIn(expectDenied(await deleteCrd(plane, crd)))));
    await deleteObject(plane.api, crd, 'w0');
  });

  test('that costs nothing leaves nothing behind after a minute', async () => {
    const { crd, secret } = await createOwner(plane);
    expectDenied(await deleteCrd(plane, crd));
    expect(await isHeld(secret)).toBe(true);
    await untilSettled(crd);
    expect([await holdOf(plane, crd), await snapshotsOf(plane, crd), await isHeld(secret)]).toEqual([
      undefined,
      [],
      false,
    ]);
    await deleteObject(plane.api, crd, 'db');
  });

  test('around which one object goes saves that one, and goes on holding only what it owned', async () => {
    const { crd, secret } = await createOwner(plane);
    const other = await createCore(plane, 'secrets', ownedBy(await createObject(plane, crd, objectOf(crd, 'other'))));
    await collectorCaughtUp(plane, crd);
    expectDenied(await deleteCrd(plane, crd));
    await deleteObject(connectAs(plane, 'pruner'), crd, 'db');
    await untilSettled(crd);
    expect(await savedSpecs(plane, crd)).toEqual({ db: { size: 3 } });
    expect([await isHeld(secret), await isHeld(other)]).toEqual([true, false]);
    await expectKept(secret);
    const adopted = ownedBy(await createCore(plane, 'configmaps'));
    expect([await refusalOf(secret, adopted), await refusalOf(other, adopted)]).toEqual([
      expect.stringContaining('crd-keeper holds an owner reference'),
      undefined,
    ]);
  });

  test('of a CRD whose objects come and go leaves no hold', async () => {
    const crd = await withObjects(plane, 3);
    expectDenied(await deleteCrd(plane, crd));
    await turnOverUntilSettled(crd);
    expect(await holdOf(plane, crd)).toBeUndefined();
    expect((await snapshotsOf(plane, crd)).length).toBeLessThan(15);
  });

  test('around which an old object goes, while others come and go, goes on holding only what it owned', async () => {
    const crd = await withObjects(plane, 3);
    const [young] = await listObjects(plane, crd);
    const old = await createDayOld(crd, 'db');
    const [secret, other] = await Promise.all([old, young].map((one) => createCore(plane, 'secrets', ownedBy(one))));
    await collectorCaughtUp(plane, crd);
    expectDenied(await deleteCrd(plane, crd));
    await deleteObject(connectAs(plane, 'pruner'), crd, 'db');
    await turnOverUntilSettled(crd);
    expect((await holdOf(plane, crd))?.lost.owners).toEqual(uidsOf(old));
    await expectKept(secret);
    expect(await isHeld(secret)).toBe(true);
    expect(await isHeld(other).catch(({ code }) => code !== 404)).toBe(false);
  });
});

describe.concurrent('an approved delete', { timeout: 240_000 }, () => {
  test('keeps the claim, the Secret and the custom resource, lets the workload go, and undo links them', async () => {
    const [{ crd, name, owner, secret }, parts] = await Promise.all([createOwner(plane), createCrd(plane, widgets())]);
    const part = await createObject(plane, parts, objectOf(parts, 'part', { metadata: ownedBy(owner) }));
    const kept = [
      secret,
      await createOwned('persistentvolumeclaims', CLAIM, owner),
      { ...part, path: objectPath(parts, part) },
    ];
    const service = await createOwned('services', SERVICE, owner);
    await Promise.all([crd, parts].map((one) => collectorCaughtUp(plane, one)));

    const warnings = await forceDelete(plane, crd);
    expect(warnings).toMatch(new RegExp(`are held until \\d{4}-\\S+Z\\. .*: crd-keeper release ${name}$`, 'm'));
    expect(warnings).toContain(`crd-keeper undo ${name} --snapshot`);
    await untilCollected(service);
    await untilSettled(crd);
    await expectKept(...kept);

    expect(await undo(crd)).toMatchObject({ code: 0 });
    const [{ metadata }] = await listObjects(plane, crd);
    for (const dependent of kept) expect(await ownerUidOf(dependent)).toBe(metadata.uid);
    expect(await holdOf(plane, crd)).toBeUndefined();
  });

  test("of each of an operator's CRDs in turn, owners first, loses nothing", async () => {
    const [{ crd, owner }, parts] = await Promise.all([createOwner(plane), createCrd(plane, widgets())]);
    const part = await createObject(
      plane,
      parts,
      objectOf(parts, 'part', { metadata: ownedBy(owner), spec: { n: 1 } }),
    );
    const secret = await createCore(plane, 'secrets', ownedBy(part));
    const services = await Promise.all([owner, part].map((one) => createOwned('services', SERVICE, one)));
    await Promise.all([crd, parts].map((one) => collectorCaughtUp(plane, one)));
    const before = [await contentsOf(plane, crd), await contentsOf(plane, parts)];
    for (const [index, one] of [crd, parts].entries()) {
      await forceDelete(plane, one);
      await untilCollected(services[index]);
    }

    for (const one of [crd, parts]) expect(await undo(one)).toMatchObject({ code: 0 });
    expect([await contentsOf(plane, crd), await contentsOf(plane, parts)]).toEqual(before);
    expect(await ownerUidOf(secret)).toBe((await listObjects(plane, parts))[0].metadata.uid);
  });

  test('holds nothing that a new object of that kind owns, and release lets the rest go', async () => {
    const definition = inMode('released', [version('v1', FREE_FORM, STATUS)]);
    const { crd, secret } = await createOwner(plane, { definition });
    await forceDelete(plane, crd);
    await untilSettled(crd);
    await createCrd(plane, definition);
    const newer = await createCore(plane, 'secrets', ownedBy(await createObject(plane, crd, objectOf(crd, 'new'))));
    expect([await isHeld(secret), await isHeld(newer)]).toEqual([true, false]);

    expect(await cli(plane, ['release', '*.released.example.com'])).toMatchObject({ code: 2 });
    const released = [{ crd: crd.metadata.name, recreated: false }];
    expect(await cliJson(plane, ['release', '*.released.example.com', '--dry-run'])).toMatchObject({
      code: 0,
      released,
    });
    expect(await isHeld(secret)).toBe(true);
    const result = await cliJson(plane, ['release', '*.released.example.com', 'none.example.com', '--yes']);
    expect(result).toMatchObject({ code: 0, released });
    await untilCollected(secret);
  });

  test('under dependents: collect holds nothing', async () => {
    const crd = await withObjects(plane, 1, undefined, inMode('collect'));
    const secret = await createCore(plane, 'secrets', ownedBy((await listObjects(plane, crd))[0]));
    await collectorCaughtUp(plane, crd);
    expect(await forceDelete(plane, crd)).not.toContain('held');
    await untilCollected(secret);
    await untilGone(plane, crd);
  });
});

describe.concurrent('a dependent with a second owner', { timeout: 240_000 }, () => {
  /** Loses a Widget that owns a Secret together with a ConfigMap, and waits for the collector to act on that. */
  async function loseOneOwner() {
    const { crd, name, owner } = await createOwner(plane);
    const other = await createCore(plane, 'configmaps');
    const shared = await createCore(plane, 'secrets', ownedBy(owner, other));
    const service = await createOwned('services', SERVICE, owner, other);
    await collectorCaughtUp(plane, crd);
    await forceDelete(plane, crd);
    await untilGone(plane, crd);
    // No hold keeps a Service, so it loses the link.
    await untilOwnedBy(service, other);
    expect(await ownerUidsOf(shared)).toEqual(uidsOf(owner, other));
    const deleteOther = async () => {
      await plane.api.text({ method: 'DELETE', path: other.path });
      await untilCollected(service);
    };
    return { crd, name, other, shared, deleteOther };
  }

  test('is linked again by undo, and then outlives that owner', async () => {
    const { crd, other, shared, deleteOther } = await loseOneOwner();
    expect(await undo(crd)).toMatchObject({ code: 0 });
    const [restored] = await listObjects(plane, crd);
    expect(await ownerUidsOf(shared)).toEqual(uidsOf(other, restored));
    await collectorCaughtUp(plane, crd);
    await deleteOther();
    await untilOwnedBy(shared, restored);
  });

  test('is held if that owner goes too, and undo does not expose it', async () => {
    const { crd, shared, deleteOther } = await loseOneOwner();
    await deleteOther();
    expect(await isHeld(shared)).toBe(true);
    expect(await undo(crd)).toMatchObject({ code: 0 });
    await collectorCaughtUp(plane, crd);
    await expectKept(shared);
    await untilOwnedBy(shared, ...(await listObjects(plane, crd)));
  });

  test('loses the dead reference after release', async () => {
    const { name, other, shared } = await loseOneOwner();
    await must(cli(plane, ['release', name, '--yes']));
    await untilOwnedBy(shared, other);
  });

  test('may be updated in every way but by the collector taking off the held reference', async () => {
    const { crd, owner } = await createOwner(plane);
    const other = await createCore(plane, 'configmaps');
    const shared = await createCore(plane, 'secrets', { ...ownedBy(owner, other), finalizers: ['example.com/keep'] });
    const unblocked = shared.metadata.ownerReferences.map((one) => ({ ...one, blockOwnerDeletion: false }));
    await expect(plane.api.text({ method: 'DELETE', path: crdPath(crd.metadata.name) })).rejects.toThrow('denied');
    await eventually(
      () => refusalOf(shared, ownedBy(other)),
      (it) => it.toMatch(/holds an owner reference .* run: kubectl annotate /),
    );
    for (const change of [{ finalizers: null }, { ownerReferences: unblocked }, ownedBy(owner)]) {
      expect(await refusalOf(shared, change)).toBeUndefined();
    }
    expect(await refusalOf(shared, ownedBy(other), 'controller')).toBeUndefined();
    // This caller's deletes of Widgets are held.
    const labelled = await plane.kubectl(['label', crd.metadata.name, 'db', 'touched=yes']);
    expect(labelled).toMatchObject({ code: 0, stderr: '' });

    const refusal = await refusalOf(shared, ownedBy(other));
    await must(plane.kubectl(/run: kubectl (.*)/.exec(refusal)[1].split(' ')));
    await eventually(
      () => refusalOf(shared, ownedBy(other)),
      (it) => it.toBeUndefined(),
    );
  });
});

test.concurrent('a sole owner can be deleted with --cascade=orphan during a hold', { timeout: 240_000 }, async () => {
  const { crd, owner, secret } = await createOwner(plane);
  await collectorCaughtUp(plane, crd);
  expectDenied(await deleteCrd(plane, crd));
  await deleteObject(connectAs(plane, 'pruner'), crd, 'db', { propagationPolicy: 'Orphan' });
  await untilCollected({ path: objectPath(crd, owner) });
  await expectKept(secret);
  expect(await ownerUidsOf(secret)).toBeUndefined();
});

test.concurrent('an object in a namespace that no longer exists can still be deleted', async () => {
  const name = `gone-${randomUUID()}`;
  await must(plane.kubectl(['create', 'namespace', name]));
  // This keeps the namespace controller from deleting it first.
  const metadata = { name: 'left', finalizers: ['example.com/keep'] };
  await plane.api.text({
    method: 'POST',
    path: corePath(name, 'persistentvolumeclaims'),
    body: { metadata, spec: CLAIM },
  });
  const path = `/api/v1/namespaces/${name}`;
  await plane.api.text({ method: 'DELETE', path });
  const finalized = { ...(await plane.api.json({ path })), spec: { finalizers: [] } };
  finalized.metadata.resourceVersion = undefined;
  await plane.api.text({ method: 'PUT', path: `${path}/finalize`, body: finalized });
  await eventually(
    () => ifFound(plane.api.text({ path })),
    (it) => it.toBeUndefined(),
  );
  await plane.api.text({ method: 'DELETE', path: `${path}/persistentvolumeclaims/left` });
});
