// So many objects went in a gap of the history that the search for their last states outlasts a request.
import pMap from 'p-map';
import { expect, test } from 'vitest';
import { deleteCrd as sendDelete } from '../../src/cluster/crds.ts';
import { retryWhileChecking } from '../../src/cluster/failures.ts';
import { createObject, useControlPlane } from '../support/cluster.ts';
import { objectOf } from '../support/crds.ts';
import { gate } from '../support/gate.ts';
import { useReplicas } from '../support/replicas.ts';
import {
  compactEtcd,
  deleteObject,
  holdOf,
  inMode,
  restartWatchCache,
  savedSpecs,
  shortcutsFor,
  untilGone,
  withObjects,
} from '../support/snapshots.ts';
import { deleteCrd, eventually, expectDenied } from '../support/verdicts.ts';

const plane = useControlPlane();
const { server, relayed } = useReplicas(plane);
const { edit, undo, specsOf } = shortcutsFor(plane);
const MANY = 510;
const [FIRST, LAST] = [{ disk: '1Gi' }, { disk: '500Gi' }];
const isSearch = (url) => /widgets\?fieldSelector=metadata\.name/.test(url);

/** A CRD whose objects were all edited and then deleted, which only etcd still knows. */
async function emptiedInGap(count, manifest) {
  const crd = await withObjects(plane, count, () => ({ spec: FIRST }), manifest);
  const names = Array.from({ length: count }, (_, n) => `w${n}`);
  await compactEtcd(plane);
  await pMap(names, (name) => edit(crd, name, { spec: LAST }), { concurrency: 8 });
  await pMap(names, (name) => deleteObject(plane.api, crd, name), { concurrency: 8 });
  await restartWatchCache(plane, crd);
  return crd;
}

async function deleteOnceSaved(crd) {
  await retryWhileChecking(() => sendDelete(plane.api, crd.metadata.name));
  await untilGone(plane, crd);
}

test('undo --history brings all of them back as last written', async () => {
  await server();
  const crd = await emptiedInGap(MANY);
  expect(await undo(crd, '--history')).toMatchObject({ code: 0 });
  expect(await specsOf(crd)).toEqual(Array(MANY).fill(LAST));
});

test('the server saves their first states at once, and the delete waits for the last', {
  timeout: 300_000,
}, async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  const crd = await emptiedInGap(MANY);
  const searches = gate();
  relay.before = (url) => isSearch(url) && searches;
  const denial = async () => expectDenied(await deleteCrd(plane, crd), 'snapshot-failed');
  await denial();
  await eventually(
    () => savedSpecs(plane, crd).then(Object.values),
    (it) => it.toEqual(Array(MANY).fill(FIRST)),
  );
  expect(await denial()).toContain('still being made (searching the history, 0 of 510 objects), try again');

  searches.open();
  await deleteOnceSaved(crd);
  expect(await undo(crd)).toMatchObject({ code: 0 });
  expect(await specsOf(crd)).toEqual(Array(MANY).fill(LAST));
});

test('in warn mode the delete does not wait for the search, and the objects are still saved', async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  const crd = await emptiedInGap(2, inMode('warn'));
  const searches = gate();
  relay.before = (url) => isSearch(url) && searches;
  expect(await deleteCrd(plane, crd)).toMatchObject({ code: 0, stderr: expect.stringContaining('[snapshot-failed]') });
  await untilGone(plane, crd);
  searches.open();
  await eventually(
    () => savedSpecs(plane, crd).then(Object.keys),
    (it) => it.toHaveLength(2),
  );
});

test('the hold on a caller ends on time, while that on dependents waits for the search', async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig, args: ['--hold-duration=2s'] });
  const crd = await emptiedInGap(2);
  await createObject(plane, crd, objectOf(crd, 'living'));
  const searches = gate();
  relay.before = (url) => isSearch(url) && searches;
  // The second try comes when the first one's hold already waits for the search.
  for (const _ of [1, 2]) {
    expectDenied(await deleteCrd(plane, crd));
    await expect.poll(() => holdOf(plane, crd)).toMatchObject({ callers: [], deleting: { dependents: 'keep' } });
  }
  searches.open();
  await expect.poll(() => holdOf(plane, crd)).toHaveProperty('lost');
  expect(await savedSpecs(plane, crd)).toEqual({ w0: LAST, w1: LAST });
});

test('the search ends when etcd has forgotten the gap, and the first states are kept', async () => {
  const relay = await relayed();
  await server({ kubeconfig: relay.kubeconfig });
  const crd = await emptiedInGap(100);
  let searches = 0;
  // A watch cache may go on serving a compacted revision, so the relay answers as etcd would.
  relay.fault = (url) => isSearch(url) && ++searches && { code: 410, message: 'The resourceVersion is too old' };
  await deleteOnceSaved(crd);
  expect(searches).toBeGreaterThan(0);
  expect(searches).toBeLessThan(100);
  expect(Object.values(await savedSpecs(plane, crd))).toEqual(Array(100).fill(FIRST));
});
