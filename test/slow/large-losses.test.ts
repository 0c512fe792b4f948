// Losses that are too large to wait in memory, and so are saved a piece at a time.
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { memoryOf } from '../../bench/measure.ts';
import { must } from '../../scripts/control-plane/process.ts';
import { collectionPath } from '../../src/client/paths.ts';
import { deleteCrd as sendDelete } from '../../src/cluster/crds.ts';
import { createObject, useControlPlane } from '../support/cluster.ts';
import { objectOf } from '../support/crds.ts';
import { useReplicas } from '../support/replicas.ts';
import { savedSpecs, shortcutsFor, untilGone, withObjects } from '../support/snapshots.ts';
import { approvalIn, deleteCrd, eventually } from '../support/verdicts.ts';

const plane = useControlPlane();
const { server, relayed } = useReplicas(plane);
const { undo, specsOf } = shortcutsFor(plane);
const OBJECTS = 20;
const blob = 'x'.repeat(1_000_000);

const withLargeObjects = () => withObjects(plane, OBJECTS, (n) => ({ spec: { n, blob } }));
const empty = (crd) => plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });
const deleteOnceSaved = ({ metadata }) =>
  eventually(
    () => sendDelete(plane.api, metadata.name).then(() => 'deleted'),
    (it) => it.toBe('deleted'),
  );
const wholeObjectsSaved = async (crd) =>
  Object.values(await savedSpecs(plane, crd)).filter((spec) => spec.blob === blob).length;

test('the objects of twelve emptied CRDs are all saved, without all being held in memory', {
  timeout: 300_000,
}, async () => {
  const guard = await server();
  const crds = await pMap(Array.from({ length: 12 }), withLargeObjects, { concurrency: 1 });
  for (const crd of crds) await empty(crd);
  await Promise.all(crds.map(deleteOnceSaved));
  expect(await pMap(crds, wholeObjectsSaved, { concurrency: 1 })).toEqual(crds.map(() => OBJECTS));
  // The objects alone take 229 MiB, and an idle server takes 90.
  expect(Number(memoryOf(guard, 'VmHWM'))).toBeLessThan(300);
});

test('a piece whose write fails once is not given up', async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  const crd = await withLargeObjects();
  await empty(crd);
  const faults = [{ code: 500, message: 'etcdserver: request timed out' }];
  relay.fault = (url) => url.endsWith('/secrets?') && faults.pop();
  await eventually(
    () => sendDelete(plane.api, crd.metadata.name).catch(({ message }) => message),
    (it) => it.toSatisfy((message) => !message?.includes('try again')),
  );
  expect(faults).toEqual([]);
  await untilGone(plane, crd);
  expect(await wholeObjectsSaved(crd)).toBe(OBJECTS);
});

test('undo brings back the object that took a lost name, though the lost one was saved after it', async () => {
  await server();
  const crd = await withLargeObjects();
  await empty(crd);
  await createObject(plane, crd, objectOf(crd, 'w0', { spec: { n: 'again' } }));
  await must(plane.kubectl(approvalIn((await deleteCrd(plane, crd, '--dry-run=server')).stderr)));
  await deleteOnceSaved(crd);
  await untilGone(plane, crd);
  expect(await undo(crd)).toMatchObject({ code: 0 });
  const specs = await specsOf(crd);
  expect([specs.length, specs[0].n]).toEqual([OBJECTS, 'again']);
});
