import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { Api } from '../src/client/api.ts';
import { collectionPath } from '../src/client/paths.ts';
import { patchCrd, requireCrd } from '../src/cluster/crds.ts';
import { storageVersion } from '../src/kube/crd.ts';
import { readStorageRecord } from '../src/kube/storage-record.ts';
import type { Crd, CrdVersion, Schema } from '../src/kube/types.ts';
import { messageOf } from '../src/util/errors.ts';
import { type Arm, installMany, widgetCrd, widgetSpec } from './fixtures.ts';
import { startFloor } from './floor.ts';
import { interleave, print, printRatio } from './measure.ts';
import { packageManager, type Rig, settle, withTwoReplicas } from './rig.ts';

const CRDS = 300;
const OBJECTS = 5;
const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);
/** The API server tears down a changed CRD's old handler after five seconds, which must not fall on the next sample. */
const TEARDOWN_MS = 6000;
const LONG_AGO = '2026-01-01T00:00:00Z';

/** One arm's CRDs, and what has become of their upgrades. */
interface Provider {
  crds: Crd[];
  release: number;
  versionsOf(release: number): CrdVersion[];
  refused: number;
  unrecorded: number;
}

/**
 * Every CRD of a provider loses a field and switches its storage version, behind two replicas.
 * `otherFields` make the schemas larger, and no object sets them.
 */
export async function providerUpgrade(rig: Rig, otherFields: Record<string, Schema>, atOnce: number[]): Promise<void> {
  const { plane } = rig;
  const versionsOf = releases(atOnce.length * ROUNDS, otherFields);
  const kilobytes = Math.round(JSON.stringify(versionsOf(0)).length / 1000);
  const api = await packageManager(rig);
  const providers = {
    none: await installProvider(rig, 'none', versionsOf),
    floor: await installProvider(rig, 'floor', versionsOf),
    guard: await installProvider(rig, 'guard', versionsOf),
  };
  // No webhook can know that the field is unused with less than one list for each CRD.
  const stopFloor = await startFloor(rig, { reads: 'the objects', replicas: 2 });
  const measureAll = async (): Promise<void> => {
    for (const concurrency of atOnce) {
      Object.assign(providers.guard, { refused: 0, unrecorded: 0 });
      const arms = {
        none: () => upgrade(api, providers.none, concurrency),
        floor: () => upgrade(api, providers.floor, concurrency),
        guard: () => upgrade(api, providers.guard, concurrency),
      };
      const samples = await interleave(arms, { rounds: ROUNDS, before: (arm) => putInUse(rig, providers[arm]) });
      const { refused, unrecorded } = providers.guard;
      const measure = `${CRDS} CRDs of ${kilobytes} KB, ${concurrency} at once`;
      printRatio(`${measure}: guard / no webhook`, samples.guard, samples.none);
      printRatio(`${measure}: guard / floor`, samples.guard, samples.floor);
      print(`${measure}: refused, and unrecorded`, `${refused} and ${unrecorded} of ${CRDS * ROUNDS}`);
    }
  };
  try {
    await withTwoReplicas(rig, measureAll);
    const annotated = await pMap(providers.floor.crds, (crd) => requireCrd(plane.api, crd.metadata.name), {
      concurrency: 8,
    });
    assert(
      annotated.every(({ metadata }) => metadata.annotations?.floor),
      'the floor did not annotate every CRD',
    );
    if (providers.none.refused + providers.floor.refused > 0) throw new Error('an arm to compare with was refused');
  } finally {
    await stopFloor();
  }
}

/** Each release has one unused field less than the one before, and stores the other version. */
function releases(count: number, otherFields: Record<string, Schema>): Provider['versionsOf'] {
  return (release) => {
    const spares = Array.from({ length: count - release }, (_, i) => [`spare${i}`, { type: 'string' }]);
    const spec = widgetSpec({}, { ...otherFields, ...Object.fromEntries(spares) });
    const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
    return ['v1', 'v2'].map((name, index) => ({ name, served: true, storage: index === release % 2, schema }));
  };
}

async function installProvider({ plane }: Rig, arm: Arm, versionsOf: Provider['versionsOf']): Promise<Provider> {
  const crdOf = (): Crd => {
    const crd = widgetCrd(arm);
    return { ...crd, spec: { ...crd.spec, versions: versionsOf(0) } };
  };
  const crds = await installMany(plane, CRDS, crdOf, OBJECTS);
  return { crds, release: 0, versionsOf, refused: 0, unrecorded: 0 };
}

/**
 * Leaves the CRDs as a real upgrade finds them. The last one was long ago, so the guard does not suspect the API server
 * of lagging. The provider's controllers have read the objects, so the API server has a handler for each CRD.
 */
async function putInUse({ plane: { api } }: Rig, { crds }: Provider): Promise<void> {
  const prepare = async (crd: Crd): Promise<void> => {
    const { name, managedFields = [] } = (await requireCrd(api, crd.metadata.name)).metadata;
    const backdated = managedFields.map((entry) => ({ ...entry, time: LONG_AGO }));
    await patchCrd(api, name, { metadata: { managedFields: backdated } });
    await api.text({ path: collectionPath(crd, 'v1'), query: { limit: 1 } });
  };
  await pMap(crds, prepare, { concurrency: 8 });
  await sleep(TEARDOWN_MS);
  await settle();
}

async function upgrade(api: Api, provider: Provider, concurrency: number): Promise<void> {
  const patch = { spec: { versions: provider.versionsOf(++provider.release) } };
  const upgradeOne = async ({ metadata }: Crd): Promise<void> => {
    const crd = await patchCrd(api, metadata.name, patch).catch((error) =>
      print('  an update failed', messageOf(error)),
    );
    if (!crd) provider.refused++;
    else if (readStorageRecord(crd)?.storage !== storageVersion(crd)) provider.unrecorded++;
  };
  await pMap(provider.crds, upgradeOne, { concurrency });
}
