import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, describe, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { connect } from '../../src/client/api.ts';
import { collectionPath, corePath, subPath } from '../../src/client/paths.ts';
import { SAMPLE_MS } from '../../src/server/snapshots/look-back.ts';
import { cli, cliJson, fileOf, scratch } from '../support/cli.ts';
import { createCrd, createObject, listObjects, objectPath } from '../support/cluster.ts';
import { FREE_FORM, object, objectOf, version, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { operatorRelease } from '../support/operator-chart.ts';
import { killAfterWrites } from '../support/relay.ts';
import {
  contentsOf,
  forceDelete,
  incompressible,
  inMode,
  STATUS,
  savedSnapshots,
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
const deleteObjects = (crd) => plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });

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
      { reason: 'denied' },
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

  test('in warn mode, a snapshot in several Secrets can be written out and restored as a backup', async () => {
    const crd = await withObjects(plane, 5, incompressible(400), inMode('warn'));
    const before = await contentsOf(plane, crd);
    undoIdIn((await deleteCrd(plane, crd)).stderr, crd);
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

  test('that was denied, the objects that kubectl went on to delete come back', async () => {
    const crd = widgets();
    const objects = Array.from({ length: 20 }, (_, n) => objectOf(crd, `w${n}`, { spec: { n } }));
    await createCrd(plane, crd, objects);
    const before = await contentsOf(plane, crd);
    expectDenied(await plane.kubectl(['delete', '-f', fileOf(plane, crd, ...objects)]), 'objects-deleted');
    expect(await listObjects(plane, crd)).toEqual([]);
    await savedSnapshots(plane, crd, 1);
    await must(deleteCrd(plane, crd));

    expect(await undo(crd)).toMatchObject({ code: 0, snapshot: { reason: 'denied' }, restored: { restored: 20 } });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  test.for([3, 4])('that was denied to helm %i uninstall, the objects of the release come back', async (major) => {
    const [release, crd] = [operatorRelease(plane, major), widgets()];
    const objects = ['a', 'b'].map((name) => objectOf(crd, name, { spec: { name } }));
    await must(release.install('1', { templated: [crd] }));
    await eventually(
      () => release.upgrade('2', { templated: [crd, ...objects] }),
      (it) => it.toMatchObject({ code: 0 }),
    );
    await createObject(plane, crd, objectOf(crd, 'outside', { spec: { name: 'outside' } }));
    const before = await contentsOf(plane, crd);
    expect((await release.helm('uninstall')).code).toBe(1);
    expect(Object.keys(await contentsOf(plane, crd))).toEqual(['outside']);
    await savedSnapshots(plane, crd, 1);

    // Someone pushes the delete through, and its snapshot holds only what was left.
    const id = undoIdIn(await forceDelete(plane, crd), crd);
    const first = await undo(crd, '--snapshot', id);
    expect(first).toMatchObject({ code: 0, restored: { restored: 1 }, next: expect.any(String) });
    expect(first.notes).toEqual([expect.stringContaining(`undo ${crd.metadata.name} --snapshot ${first.next}`)]);
    const second = await undo(crd);
    expect(second).toMatchObject({ code: 0, snapshot: { id: first.next }, restored: { restored: 2 }, notes: [] });
    expect(await contentsOf(plane, crd)).toEqual(before);
  });

  describe('that came after some of the objects had been deleted', () => {
    const ARGO_CD = { annotations: { 'argocd.argoproj.io/tracking-id': 'shop:apiextensions.k8s.io/CRD:default/w' } };
    const FLUX = { labels: { 'kustomize.toolkit.fluxcd.io/name': 'shop' } };

    async function afterDeleting(names, metadata) {
      const crd = await withObjects(plane, 3, undefined, widgets(undefined, { metadata }));
      const before = await contentsOf(plane, crd);
      // Nothing shows when the server has next sampled the cluster's revision.
      await sleep(2 * SAMPLE_MS);
      for (const name of names) await plane.api.text({ method: 'DELETE', path: objectPath(crd, objectOf(crd, name)) });
      return { crd, before };
    }

    test('a denied prune brings back those too, and its retries make no further copy', async () => {
      const { crd, before } = await afterDeleting(['w0', 'w1'], ARGO_CD);
      expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
      expectDenied(await deleteCrd(plane, crd), 'objects-deleted');
      await deleteObjects(crd);
      await must(deleteCrd(plane, crd));
      expect(await snapshotsOf(plane, crd)).toMatchObject([{ reason: 'denied', contents: { objects: 3 } }]);
      expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 3 } });
      expect(await contentsOf(plane, crd)).toEqual(before);
    });

    test.for([ARGO_CD, FLUX])('a prune that found the CRD empty is undone (%j)', async (metadata) => {
      const { crd, before } = await afterDeleting(['w0', 'w1', 'w2'], metadata);
      await must(deleteCrd(plane, crd));
      expect(await undo(crd)).toMatchObject({ code: 0, snapshot: { reason: 'admitted' }, restored: { restored: 3 } });
      expect(await contentsOf(plane, crd)).toEqual(before);
    });

    test('emptying a CRD by hand and then deleting it takes no snapshot', async () => {
      const { crd } = await afterDeleting(['w0', 'w1', 'w2'], {});
      await must(deleteCrd(plane, crd));
      expect(await snapshotsOf(plane, crd)).toEqual([]);
    });
  });

  test('an object that was made again since is kept, unless --overwrite is given', async () => {
    const crd = await withObjects(plane, 2);
    expectDenied(await deleteCrd(plane, crd));
    await savedSnapshots(plane, crd, 1);
    await deleteObjects(crd);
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

  test('that is stuck on a finalizer, undo asks for a rescue and then brings back the rest', async () => {
    const crd = await withObjects(plane, 2, undefined, inMode('warn'));
    await edit(crd, 'w0', { metadata: { finalizers: ['example.com/hold'] } });
    const before = await contentsOf(plane, crd);
    await must(deleteCrd(plane, crd, '--wait=false'));
    const refused = await cli(plane, ['undo', crd.metadata.name, '--yes']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/example.com\/hold.*crd-keeper rescue/) });
    await must(cli(plane, ['rescue', crd.metadata.name, '--to', scratch(plane), '--yes']));
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 } });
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

  test('undo passes over a newer snapshot that holds nothing missing', async () => {
    const crd = await withObjects(plane, 2);
    expectDenied(await deleteCrd(plane, crd));
    const [{ id }] = await savedSnapshots(plane, crd, 1);
    expect(await undo(crd)).toEqual(expect.not.objectContaining({ snapshot: expect.anything() }));
    await deleteObjects(crd);
    await createObject(plane, crd, objectOf(crd, 'later'));
    expectDenied(await deleteCrd(plane, crd));
    await savedSnapshots(plane, crd, 2);

    expect(await undo(crd)).toMatchObject({ code: 0, snapshot: { id }, restored: { restored: 2 } });
    expect(Object.keys(await contentsOf(plane, crd))).toEqual(['later', 'w0', 'w1']);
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
    // One CRD's snapshots are made in turn, so any of the dry run's would come before this one.
    await edit(crds[0], 'w0', { spec: { n: 7 } });
    await createObject(plane, crds[0], objectOf(crds[0], 'more'));
    expectDenied(await deleteCrd(plane, crds[0]));
    expect(await savedSnapshots(plane, crds[0], 1)).toMatchObject([{ contents: { objects: 2 } }]);
    for (const crd of crds.slice(1)) expect(await snapshotsOf(plane, crd)).toEqual([]);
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
