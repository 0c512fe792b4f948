// One CRD that is hit more than once. Holds and snapshots last only seconds here.
import { describe, expect, test } from 'vitest';
import { crdPath } from '../../src/client/paths.ts';
import { createObject, listObjects } from '../support/cluster.ts';
import { objectOf } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { createOwner, find } from '../support/owners.ts';
import {
  connectAs,
  deleteObject,
  holdOf,
  savedSnapshots,
  savedSpecs,
  shortcutsFor,
  untilGone,
  withObjects,
} from '../support/snapshots.ts';
import { eventually } from '../support/verdicts.ts';

const plane = useGuard({
  values: { webhook: { timeoutSeconds: 30 } },
  args: ['--hold-duration', '3s', '--snapshot-max-age', '30s'],
});
const { edit, undo } = shortcutsFor(plane);
const finalizers = ['example.com/cleanup'];

const prune = (crd, name) => deleteObject(connectAs(plane, 'pruner'), crd, name);
const sendDelete = (crd) => plane.api.text({ method: 'DELETE', path: crdPath(crd.metadata.name) });

/** Has a delete of the CRD denied, and returns the hold that outlasts it. */
async function denyAndSettle(crd) {
  await expect(sendDelete(crd)).rejects.toThrow('denied');
  await eventually(
    async () => (await holdOf(plane, crd))?.deleting,
    (it) => it.toBeUndefined(),
  );
  return holdOf(plane, crd);
}

describe.concurrent('a second loss', { timeout: 120_000 }, () => {
  test('of another object keeps the snapshot and the hold of one that Git has created again', async () => {
    const [crd, clock] = await Promise.all([withObjects(plane, 3), withObjects(plane, 2)]);
    await prune(crd, 'w0');
    await denyAndSettle(crd);
    await createObject(plane, crd, objectOf(crd, 'w0'));
    await prune(crd, 'w1');
    await denyAndSettle(crd);

    // Once a later loss has expired, these two are past their age as well.
    await prune(clock, 'w0');
    await denyAndSettle(clock);
    await savedSnapshots(plane, clock, 1);
    await savedSnapshots(plane, clock, 0);
    expect(await savedSpecs(plane, crd)).toEqual({ w0: { n: 0 }, w1: { n: 1 } });
    expect(await holdOf(plane, crd)).toMatchObject({ lost: { recreated: true } });
  });

  test('of one name, just before the CRD goes, keeps the status and the dependents of the first object', async () => {
    const { crd, secret } = await createOwner(plane);
    for (const size of [4, 5]) {
      await prune(crd, 'db');
      await createObject(plane, crd, objectOf(crd, 'db', { spec: { size } }));
    }
    await prune(crd, 'db');
    await sendDelete(crd);
    await untilGone(plane, crd);

    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 } });
    const objects = await listObjects(plane, crd);
    expect(objects).toMatchObject([{ spec: { size: 5 }, status: { phase: 'Ready' } }]);
    expect((await find(plane, secret)).metadata.ownerReferences).toMatchObject([{ uid: objects[0].metadata.uid }]);
  });

  test('is not seen in an object that was saved as Terminating, and is then taken apart', async () => {
    const { crd, owner } = await createOwner(plane, { finalizers });
    await createObject(plane, crd, objectOf(crd, 'other'));
    await prune(crd, 'db');
    await denyAndSettle(crd);
    await edit(crd, 'db', { spec: { size: 0 } });
    await edit(crd, 'db', { metadata: { finalizers: null } });

    expect(await denyAndSettle(crd)).toMatchObject({ lost: { owners: [owner.metadata.uid] } });
    expect(await savedSpecs(plane, crd)).toEqual({ db: { size: 3 } });
  });

  test('is not seen in the objects that undo has released', async () => {
    const { crd } = await createOwner(plane, { finalizers });
    await prune(crd, 'db');
    await denyAndSettle(crd);
    expect(await undo(crd)).toMatchObject({ code: 0, restored: { restored: 1 } });
    expect(await holdOf(plane, crd)).toBeUndefined();

    expect(await denyAndSettle(crd)).toBeUndefined();
  });
});
