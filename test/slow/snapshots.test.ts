import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { collectionPath, corePath, subPath } from '../../src/client/paths.ts';
import { cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, createObject, objectPath } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { killAfterWrites } from '../support/relay.ts';
import {
  connectAs,
  contentsOf,
  deleteObject,
  forceDelete,
  holdOf,
  incompressible,
  inMode,
  STATUS,
  savedSnapshots,
  savedSpecs,
  shortcutsFor,
  snapshotsOf,
  TEXT,
  undoIdIn,
  untilGone,
  withObjects,
} from '../support/snapshots.ts';
import { deleteCrd, eventually, expectDenied, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ controllers: true, values: { webhook: { timeoutSeconds: 30 } } });
beforeAll(() =>
  plane.setPolicy({
    waivers: [{ crds: ['*.waived.example.com'], rules: ['objects-deleted'], until: '2100-01-01', reason: 'Retired' }],
    exceptions: [
      { crds: ['*.warn.example.com'], mode: 'warn' },
      { crds: ['*.ignore.example.com'], rules: { 'objects-deleted': 'ignore' } },
      { crds: ['*.never.example.com'], mode: 'warn', snapshots: 'never' },
    ],
  }),
);

const { undo, edit, specsOf } = shortcutsFor(plane);
/** Not as the administrator, whom a denied delete of the CRD holds. */
const deleteObjects = (crd) =>
  connectAs(plane, 'pruner').text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
/** Until then, the server saves the objects again if their snapshot loses a Secret. */
const untilSaved = (crd) =>
  eventually(
    async () => (await holdOf(plane, crd))?.deleting,
    (it) => it.toBeUndefined(),
  );

describe.concurrent('after a delete', () => {
  test('that was approved, the command in the warning brings everything back, and can be run again', async () => {
    const crd = await withObjects(plane, 3, undefined, widgets([version('v1', FREE_FORM, STATUS)]));
    await edit(crd, 'w1', { status: { phase: 'Ready' } }, 'status');
    await edit(crd, 'w2', '{"spec":{"id":9007199254740993}}');
    const before = await contentsOf(plane, crd);
    const id = undoIdIn(await forceDelete(plane, crd), crd);

    const { snapshots } = await cliJson(plane, ['snapshots', crd.metadata.name]);
    expect(snapshots).toMatchObject([
      { id, operation: 'delete', reason: 'admitted', user: 'admin', complete: true, objects: 3 },
    ]);
    expect((await cli(plane, ['snapshots'])).stdout).toMatch(new RegExp(`^${id} .* admitted delete +3 .* admin `, 'm'));

    const unasked = await cli(plane, ['undo', crd.metadata.name]);
    expect(unasked).toMatchObject({
      code: 2,
      stdout: expect.stringContaining('  create the CRD\n  restore 3 Widgets'),
    });
    expect(await undo(crd, '--dry-run')).toMatchObject({ code: 0, plan: { createCrd: true, restoreObjects: 3 } });
    await untilGone(plane, crd);

    expect(await undo(crd, '--snapshot', id)).toMatchObject({ code: 0, restored: { restored: 3, failures: [] } });
    expect(await contentsOf(plane, crd)).toEqual(before);
    expect(await plane.api.text({ path: objectPath(crd, objectOf(crd, 'w2')) })).toContain('9007199254740993');
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 0, unchanged: 3 } });
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
  });

  test('that a waiver let through, there is a snapshot too', async () => {
    const crd = await withObjects(plane, 2, undefined, inMode('waived'));
    const id = undoIdIn((await deleteCrd(plane, crd)).stderr, crd);
    expect(await undo(crd, '--snapshot', id)).toMatchObject({ code: 0, restored: { restored: 2 } });
  });

  // It runs alone, because warn mode admits the delete even if a busy machine has not finished the snapshot in time.
  test.sequential('in warn mode, a snapshot in several Secrets can be written out and restored as a backup', async () => {
    const crd = await withObjects(plane, 5, incompressible(400), inMode('warn'));
    const before = await contentsOf(plane, crd);
    undoIdIn((await deleteCrd(plane, crd)).stderr, crd);
    await untilSaved(crd);
    const [{ secrets }] = await snapshotsOf(plane, crd);
    expect(secrets).toHaveLength(3);

    const asServer = connect({ kubeconfig: plane.installed.kubeconfig });
    const path = subPath(corePath('crd-keeper', 'secrets'), secrets[0]);
    await expect(asServer.text({ path })).rejects.toMatchObject({ code: 403 });

    const folder = join(scratch(plane), 'out');
    await must(cli(plane, ['snapshots', crd.metadata.name, '--to', folder]));
    await plane.api.text({ method: 'DELETE', path });
    const refused = await cli(plane, ['undo', crd.metadata.name, '--yes']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringContaining('is incomplete') });
    await must(cli(plane, ['restore', folder, '--yes']));
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  test.for([0, 1])('undo fails if the snapshot of what went before it has lost Secret %i', async (part) => {
    const crd = await withObjects(plane, 6, incompressible(400));
    for (const name of ['w0', 'w1', 'w2']) await deleteObject(plane.api, crd, name);
    await forceDelete(plane, crd);
    await untilSaved(crd);
    const [copy, { id, secrets }] = await savedSnapshots(plane, crd, 2);
    expect([copy.secrets.length, secrets.length]).toEqual([2, 2]);
    await plane.api.text({ method: 'DELETE', path: subPath(corePath('crd-keeper', 'secrets'), secrets[part]) });

    const failures = [{ cause: expect.stringContaining(`${id} is incomplete`) }];
    expect(await undo(crd)).toMatchObject({ code: 2, restored: { restored: 3, failures } });
  });

  test('of a file that has the objects before their CRD, the objects come back', async () => {
    const crd = widgets();
    const objects = Array.from({ length: 20 }, (_, n) => objectOf(crd, `w${n}`, { spec: { n } }));
    await createCrd(plane, crd, objects);
    const before = await contentsOf(plane, crd);
    const { code, stderr } = await plane.kubectl(['delete', '-f', fileOf(plane, ...objects, crd)]);
    expect(code, stderr).toBe(0);
    expect(await undo(crd, '--snapshot', undoIdIn(stderr, crd))).toMatchObject({ code: 0 });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  test('of a CRD that never had objects, there is no snapshot, hold or warning', async () => {
    const crd = await withObjects(plane, 0);
    expect(await deleteCrd(plane, crd)).toMatchObject({ code: 0, stderr: '' });
    expect([await snapshotsOf(plane, crd), await holdOf(plane, crd)]).toEqual([[], undefined]);
  });

  test('that was denied, only what went before or after is saved, once however often it is retried', async () => {
    const crd = await withObjects(plane, 3);
    await deleteObject(plane.api, crd, 'w0');
    const before = { w0: { n: 0 } };
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    await savedSnapshots(plane, crd, 1);
    await edit(crd, 'w1', { spec: { n: 'edited' } });
    expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
    expect(await savedSpecs(plane, crd)).toEqual(before);

    await deleteObjects(crd);
    await must(deleteCrd(plane, crd));
    const snapshots = await snapshotsOf(plane, crd);
    expect(snapshots.reduce((sum, { contents }) => sum + contents.objects, 0)).toBe(3);
    expect(new Set(snapshots.map(({ loss }) => loss)).size).toBe(1);
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect(await specsOf(crd)).toEqual([{ n: 0 }, { n: 'edited' }, { n: 2 }]);
  });

  test('that was denied, an object that is left Terminating is saved as it was before its controller acted', async () => {
    const crd = await withObjects(plane, 1, () => ({ metadata: { finalizers: ['example.com/hold'] }, spec: { n: 1 } }));
    expectDenied(await deleteCrd(plane, crd));
    await deleteObjects(crd);
    await edit(crd, 'w0', { spec: { n: 'taken apart' } });
    await edit(crd, 'w0', { metadata: { finalizers: null } });
    await must(deleteCrd(plane, crd));
    expect(await savedSpecs(plane, crd)).toEqual({ w0: { n: 1 } });
  });

  test('an object that was made again since is kept, unless --overwrite is given', async () => {
    const crd = await withObjects(plane, 2);
    expectDenied(await deleteCrd(plane, crd));
    await deleteObjects(crd);
    await eventually(
      () => savedSpecs(plane, crd),
      (it) => it.toHaveProperty('w1'),
    );
    await createObject(plane, crd, objectOf(crd, 'w0', { spec: { n: 'new' } }));
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1, kept: ['default/w0'] } });
    expect(await specsOf(crd)).toEqual([{ n: 'new' }, { n: 1 }]);
    expect(await undo(crd, '--overwrite')).toMatchObject({ code: 0, restored: { restored: 1 } });
    expect(await specsOf(crd)).toEqual([{ n: 0 }, { n: 1 }]);
  });

  test('of a CRD whose objects are stored at two versions, each keeps its own fields', async () => {
    const v1 = version('v1', object({ a: TEXT, old: TEXT }));
    const v2 = version('v2', object({ a: TEXT, old: TEXT, new: TEXT }));
    const crd = await withObjects(plane, 1, () => ({ spec: { a: 'a', old: 'o' } }), inMode('warn', [v1]));
    await must(setVersions(plane, crd, [{ ...v1, storage: false }, v2]));
    await eventually(
      () => createObject(plane, crd, objectOf(crd, 'w1', { at: 'v2', spec: { new: 'n' } })),
      (it) => it.toMatchObject({ spec: { new: 'n' } }),
    );
    await must(deleteCrd(plane, crd));
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 2 } });
    expect(await specsOf(crd, 'v2')).toEqual([{ a: 'a', old: 'o' }, { new: 'n' }]);
    expect(await specsOf(crd, 'v1')).toEqual([{ a: 'a', old: 'o' }, {}]);
  });

  test('that is stuck on a finalizer, undo brings back that object and the rest', async () => {
    const crd = await withObjects(plane, 2, undefined, inMode('warn'));
    await edit(crd, 'w0', { metadata: { finalizers: ['example.com/hold'] } });
    const before = await contentsOf(plane, crd);
    await must(deleteCrd(plane, crd, '--wait=false'));
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  test('of the namespace too, undo fails until it may create that', async () => {
    const crd = await createCrd(plane, inMode('warn'));
    await must(plane.kubectl(['create', 'namespace', 'shop']));
    const order = objectOf(crd, 'order', { spec: { n: 1 } });
    await createObject(plane, crd, { ...order, metadata: { name: 'order', namespace: 'shop' } });
    await must(deleteCrd(plane, crd));
    await must(plane.kubectl(['delete', 'namespace', 'shop']));
    const failures = [{ object: 'shop/order', cause: expect.stringContaining('--create-namespace') }];
    expect(await undo(crd)).toMatchObject({ code: 2, restored: { failures } });
    expect(await undo(crd, '--create-namespace')).toMatchObject({ code: 0, restored: { restored: 1 } });
  });

  test('and a create with a narrower schema, the schema comes back with the objects', async () => {
    const crd = inMode('warn', [version('v1', object({ a: TEXT, b: TEXT }))]);
    await withObjects(plane, 1, () => ({ spec: { a: '1', b: '2' } }), crd);
    const narrower = { ...crd, spec: { ...crd.spec, versions: [version('v1', object({ a: TEXT }))] } };
    await must(deleteCrd(plane, crd));
    await createCrd(plane, narrower);
    expect(await undo(crd)).toMatchObject({ code: 0, plan: { schema: { widened: false } } });
    expect(await specsOf(crd)).toEqual([{ a: '1', b: '2' }]);
  });

  test('a dry run, an ignored rule and snapshots: never take none', async () => {
    const crds = await Promise.all(
      [widgets(), inMode('warn'), inMode('ignore'), inMode('never')].map((crd) =>
        withObjects(plane, 1, undefined, crd),
      ),
    );
    expectDenied(await deleteCrd(plane, crds[0], '--dry-run=server'));
    await must(deleteCrd(plane, crds[1], '--dry-run=server'));
    for (const crd of crds.slice(2)) await must(deleteCrd(plane, crd));
    for (const crd of crds) expect(await snapshotsOf(plane, crd)).toEqual([]);
    for (const crd of crds.slice(0, 3)) expect(await holdOf(plane, crd)).toBeUndefined();
    expect(await cli(plane, ['undo', crds[2].metadata.name, '--yes'])).toMatchObject({
      code: 2,
      stderr: expect.stringContaining('has no snapshot of'),
    });
  });

  // The CRD takes two writes, and each object three.
  test.for([1, 2, 3, 4])('an undo that is killed after write %i is finished by the next', async (writes) => {
    const crd = await withObjects(plane, 1, undefined, inMode('warn', [version('v1', FREE_FORM, STATUS)]));
    await edit(crd, 'w0', { status: { phase: 'Ready' } }, 'status');
    const before = await contentsOf(plane, crd);
    await must(deleteCrd(plane, crd));
    await killAfterWrites(plane, ['undo', crd.metadata.name, '--yes'], writes);
    expect(await undo(crd)).toMatchObject({ code: 0 });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });
});

describe.concurrent('before an update', () => {
  test('only the objects that it hits are saved', async () => {
    const crd = inMode('warn', [version('v1', object({ a: TEXT, b: TEXT }))]);
    await withObjects(plane, 3, (n) => ({ spec: n === 1 ? { a: 'a', b: 'b' } : { a: 'a' } }), crd);
    undoIdIn((await setVersions(plane, crd, [version('v1', object({ a: { ...TEXT, maxLength: 9 } }))])).stderr, crd);
    expect(await savedSpecs(plane, crd)).toEqual({ w1: { a: 'a', b: 'b' } });
  });

  test('that changes a default, those that rely on it are saved with the old value', async () => {
    const withDefault = (onDelete) => [version('v1', object({ onDelete: { ...TEXT, ...onDelete } }))];
    const crd = await withObjects(
      plane,
      2,
      (n) => ({ spec: n === 0 ? {} : { onDelete: 'Archive' } }),
      widgets(withDefault({})),
    );
    await must(setVersions(plane, crd, withDefault({ default: 'Retain' })));
    await eventually(
      () => specsOf(crd),
      (it) => it.toContainEqual({ onDelete: 'Retain' }),
    );
    const { stderr } = await setVersions(plane, crd, withDefault({ default: 'Wipe' }));
    expect(stderr).toContain('[default-changed]');
    undoIdIn(stderr, crd);
    expect(await savedSpecs(plane, crd)).toEqual({ w0: { onDelete: 'Retain' } });
  });
});
