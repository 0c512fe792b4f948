import pMap from 'p-map';
import { expect, test } from 'vitest';
import { memoryOf } from '../../bench/measure.ts';
import { collectionPath } from '../../src/client/paths.ts';
import { deleteCrd } from '../../src/cluster/crds.ts';
import { useGuard } from '../support/guard.ts';
import { savedSpecs, withObjects } from '../support/snapshots.ts';
import { eventually } from '../support/verdicts.ts';

const plane = useGuard();
const [CRDS, OBJECTS] = [12, 20];
const blob = 'x'.repeat(1_000_000);

test('large objects that went just before their CRDs are all saved, without all being held in memory', {
  timeout: 300_000,
}, async () => {
  const create = () => withObjects(plane, OBJECTS, (n) => ({ spec: { n, blob } }));
  const crds = await pMap(Array.from({ length: CRDS }), create, { concurrency: 1 });
  for (const crd of crds) await plane.api.text({ method: 'DELETE', path: collectionPath(crd, 'v1', 'default') });

  const deleteOnceSaved = ({ metadata }) =>
    eventually(
      () => deleteCrd(plane.api, metadata.name).then(() => 'deleted'),
      (it) => it.toBe('deleted'),
    );
  await Promise.all(crds.map(deleteOnceSaved));

  for (const crd of crds) {
    const saved = Object.values(await savedSpecs(plane, crd));
    expect(saved.filter((spec) => spec.blob === blob)).toHaveLength(OBJECTS);
  }
  // The objects alone take 229 MiB, and an idle server takes 90.
  expect(Number(memoryOf(plane.guard, 'VmHWM'))).toBeLessThan(300);
});
