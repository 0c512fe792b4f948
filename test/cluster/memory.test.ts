import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import pMap from 'p-map';
import { expect, test, vi } from 'vitest';
import { crdPath } from '../../src/client/paths.ts';
import { createCrd, createObject, mergePatch } from '../support/cluster.ts';
import { objectOf, widgets } from '../support/crds.ts';
import { cluster, install, NARROW, protectedCrd, serverPods, useCluster, WIDE } from './support/cluster.ts';

const MIB = 2 ** 20;

useCluster();

async function largeCrd() {
  const crd = widgets(WIDE);
  await createCrd(cluster, crd);
  const spec = { kept: randomBytes(150 * 1024).toString('hex') };
  const names = Array.from({ length: 100 }, (_, i) => `w${i}`);
  await pMap(names, async (name) => void (await createObject(cluster, crd, objectOf(crd, name, { spec }))), {
    concurrency: 2,
  });
  return crd;
}

/** Repeats a harmless update while the server says to try again, as a GitOps tool would. */
async function narrow(crd) {
  const attempt = () =>
    mergePatch(cluster, crdPath(crd.metadata.name), { spec: { versions: NARROW } }).then(
      () => 'admitted',
      (error) => (/try again|context deadline exceeded/.test(error.message) ? Promise.reject(error) : error.message),
    );
  return vi.waitFor(attempt, { timeout: 240_000, interval: 1000 });
}

test('eight scans of 100 objects of 300 KiB at once pass in 384 MiB', async () => {
  // One replica, so that it gets all eight.
  await install({ flags: ['--set=replicas=1', '--set=resources.limits.memory=384Mi'] });
  const [, ...crds] = await Promise.all([protectedCrd(), ...Array.from({ length: 8 }, largeCrd)]);
  const [pod] = await serverPods();
  const memory = async (file) =>
    Number(await readFile(`/sys/fs/cgroup/memory/kubepods/burstable/pod${pod.metadata.uid}/memory.${file}`, 'utf8')) /
    MIB;
  expect(await memory('limit_in_bytes')).toBe(384);

  expect(await Promise.all(crds.map(narrow))).toEqual(Array(8).fill('admitted'));

  console.log(`The pod's memory peaked at ${Math.round(await memory('max_usage_in_bytes'))} MiB`);
  expect(await serverPods()).toMatchObject([
    { metadata: { uid: pod.metadata.uid }, status: { containerStatuses: [{ restartCount: 0, ready: true }] } },
  ]);
});
