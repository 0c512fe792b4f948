// What `undo` chooses among several losses and states. With no name it sees the whole cluster, so these run in turn.
import { beforeAll, expect, test } from 'vitest';
import { must } from '../../scripts/control-plane/process.ts';
import { terminatingIn } from '../../src/recovery/losses/traces.ts';
import { cli, cliJson, scratch } from '../support/cli.ts';
import { listObjects } from '../support/cluster.ts';
import { startConverter } from '../support/converter.ts';
import { FREE_FORM, version } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { removeCrd } from '../support/owners.ts';
import {
  connectAs,
  contentsOf,
  deleteObject,
  holdOf,
  inMode,
  pushThrough,
  savedSnapshots,
  shortcutsFor,
  withObjects,
} from '../support/snapshots.ts';
import { deleteCrd, setVersions } from '../support/verdicts.ts';

const plane = useGuard({ values: { webhook: { timeoutSeconds: 30 } } });
const { undo, edit, specsOf } = shortcutsFor(plane);
const undoLast = (...flags) => cliJson(plane, ['undo', '--yes', '--to', scratch(plane), ...flags]);
const as = (user) => ['--as', user, '--as-group', 'system:masters'];
const held = (n) => ({ metadata: { finalizers: ['example.com/cleanup'] }, spec: { n }, status: { id: 17 } });

const stuck = inMode('deny');
beforeAll(async () => {
  await plane.setPolicy({ exceptions: [{ crds: ['*.warn.example.com'], mode: 'warn' }] });
  await withObjects(plane, 2, held, stuck);
  await deleteObject(plane.api, stuck, 'w0');
});

test('undo passes over a harmless precaution, and names the incident before the one that it takes', async (context) => {
  const converter = await startConverter();
  context.onTestFinished(converter.stop);
  const versions = (storage) => ['v1', 'v2'].map((name) => version(name, FREE_FORM, { storage: name === storage }));
  const converted = inMode('warn', versions('v1'));
  converted.spec.conversion = converter.conversion;
  const [earlier, lost] = await Promise.all([1, 2].map(() => withObjects(plane, 1, undefined, inMode('warn'))));
  const moved = await withObjects(
    plane,
    1,
    () => ({ spec: { n: 0, allowFrom: 'all' }, status: { error: 'full' } }),
    converted,
  );
  await must(deleteCrd(plane, earlier, ...as('kim')));
  await must(deleteCrd(plane, lost, ...as('lee')));
  await must(setVersions(plane, moved, versions('v2'), ...as('flux')));
  expect(await savedSnapshots(plane, moved, 1)).toMatchObject([{ precaution: true }]);
  // Values that are removed on purpose do not make it harmful.
  await edit(moved, 'w0', { spec: { allowFrom: null }, status: { error: null } });

  const notes = [expect.stringMatching(`by kim .*crd-keeper undo ${earlier.metadata.name} --snapshot`)];
  for (const _ of [1, 2]) expect(await undoLast()).toMatchObject({ code: 0, crd: lost.metadata.name, notes });
  expect(await specsOf(lost)).toEqual([{ n: 0 }]);
  expect(await specsOf(moved)).toEqual([{ n: 0 }]);
  await undo(earlier);
  expect(await undoLast()).toMatchObject({ code: 0, notes: [] });
});

test.for(['a snapshot', 'the history'])('an object comes back from %s as it was before its teardown', async (from) => {
  const crd = await withObjects(plane, 1, held);
  if (from === 'a snapshot') expect(await deleteCrd(plane, crd)).toMatchObject({ code: 1 });
  await deleteObject(connectAs(plane, 'operator'), crd, 'w0');
  if (from === 'a snapshot') await savedSnapshots(plane, crd, 1);
  await edit(crd, 'w0', { status: null });
  await edit(crd, 'w0', { metadata: { finalizers: null } });
  expect(await undo(crd, ...(from === 'a snapshot' ? [] : ['--history']))).toMatchObject({ code: 0 });
  expect((await contentsOf(plane, crd)).w0.status).toEqual({ id: 17 });
});

test('a CRD whose history cannot be read fails only its own undo', async () => {
  const lost = await withObjects(plane, 1, undefined, inMode('warn'));
  await removeCrd(plane, lost);
  const unserved = await withObjects(plane, 1);
  await pushThrough(plane, () => setVersions(plane, unserved, [version('v1', FREE_FORM, { served: false })]));
  expect(await deleteCrd(plane, unserved, ...as('argo'))).toMatchObject({ code: 1 });
  expect((await holdOf(plane, unserved)).deleting.since).toBeDefined();

  expect(await undoLast()).toMatchObject({ code: 0 });
  expect(await specsOf(lost)).toEqual([{ n: 0 }]);
  const own = await cli(plane, ['undo', unserved.metadata.name, '--yes']);
  expect(own).toMatchObject({ code: 2, stderr: expect.stringMatching(/history cannot be read: no version is served/) });
});

test('--since leaves an object that was Terminating before, also on a second run', async () => {
  const [old, recent] = await listObjects(plane, stuck);
  await expect
    .poll(() => Date.now() - Date.parse(old.metadata.deletionTimestamp), { timeout: 30_000 })
    .toBeGreaterThan(20_000);
  await deleteObject(plane.api, stuck, 'w1');
  const folder = scratch(plane);
  for (const _ of [1, 2]) {
    const since = Math.floor((Date.now() - Date.parse(old.metadata.deletionTimestamp)) / 1000) - 2;
    const result = await undo(stuck, '--since', `${since}s`, '--to', folder);
    const [w0, w1] = await listObjects(plane, stuck);
    expect(w0).toEqual(old);
    expect(w1.metadata.uid).not.toBe(recent.metadata.uid);
    expect(result).toMatchObject({ code: 0, notes: [expect.stringContaining('crd-keeper rescue')] });
  }
});

test('with no --since, a loss has the Terminating objects back to the last long pause', () => {
  const ago = (minutes) => new Date(Date.now() - minutes * 60_000).toISOString();
  const objects = [0, 4, 8, 30 * 24 * 60].map((minutes) => ({ name: `${minutes}`, deletionTimestamp: ago(minutes) }));
  const belongs = terminatingIn([
    { crd: 'widgets.example.com', operation: 'delete', createdAt: ago(0), stuck: objects },
  ]);
  expect(objects.map((one) => belongs(one))).toEqual([true, true, true, false]);
});
