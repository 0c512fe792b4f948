import pMap from 'p-map';
import { expect, test } from 'vitest';
import { connect } from '../../src/client/api.ts';
import { readStorageRecord } from '../../src/kube/storage-record.ts';
import { accountWith } from '../support/cli.ts';
import { createCrd } from '../support/cluster.ts';
import { object, objectOf, widgets } from '../support/crds.ts';
import { useGuard } from '../support/guard.ts';
import { changeCrd, storing } from '../support/storage.ts';

const WIDE = object({ size: { type: 'integer' }, spare: { type: 'string' } });
const NARROW = object({ size: { type: 'integer' } });
const AT_ONCE = 50;

// A small control plane, whose ServiceAccounts have fewer seats between them than there are updates.
const plane = useGuard({ apiServerArgs: ['--max-requests-inflight=40', '--max-mutating-requests-inflight=10'] });

function populatedCrds() {
  const crds = Array.from({ length: AT_ONCE }, () => widgets(storing('v1', WIDE)));
  return pMap(crds, (crd) => createCrd(plane, crd, [objectOf(crd, 'one', { spec: { size: 1 } })]));
}

/** Removes the unused field from each CRD and switches its storage version, all at once. */
async function expectQuietUpgrade(client, crds) {
  const patch = { spec: { versions: storing('v2', NARROW) } };
  const results = await Promise.all(crds.map((crd) => changeCrd(client, crd, patch)));
  expect(results.map(({ error, warnings }) => error?.message ?? warnings).filter(Boolean)).toEqual([]);
  expect(results.map(({ crd }) => readStorageRecord(crd)?.storage)).toEqual(crds.map(() => 'v2'));
}

test("a ServiceAccount's updates cannot take the seats that the server needs to judge them", async () => {
  const rules = [{ apiGroups: ['apiextensions.k8s.io'], resources: ['customresourcedefinitions'], verbs: ['patch'] }];
  const api = connect({ kubeconfig: await accountWith(plane, 'provider', rules) });
  await expectQuietUpgrade({ api }, await populatedCrds());
});

test('the server knows the CRDs from its watch, and does not look each one up', async () => {
  const crds = await populatedCrds();
  const before = await lookUps();
  await expectQuietUpgrade(plane, crds);
  // The watch may not have brought the last few yet.
  expect((await lookUps()) - before).toBeLessThan(AT_ONCE / 2);
});

async function lookUps() {
  const counters = (await plane.api.text({ path: '/metrics', accept: 'text/plain' })).matchAll(
    /^apiserver_request_total\{.*resource="customresourcedefinitions".*verb="GET".* (\d+)$/gm,
  );
  return [...counters].reduce((sum, [, count]) => sum + Number(count), 0);
}
