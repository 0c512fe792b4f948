import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import { startBalancer } from '../scripts/control-plane/balancer.ts';
import { startGuard } from '../scripts/control-plane/guard.ts';
import { freePort } from '../scripts/control-plane/process.ts';
import { patchCrd } from '../src/cluster/crds.ts';
import { collectionPath } from '../src/cluster/paths.ts';
import { storageVersion } from '../src/kube/crd.ts';
import { readStorageRecord } from '../src/kube/storage-record.ts';
import type { Crd, CrdVersion } from '../src/kube/types.ts';
import { type Arm, install, widgetCrd, widgetSpec } from './fixtures.ts';
import { startFloor } from './floor.ts';
import { interleave, print, printRatio } from './measure.ts';
import type { Rig } from './rig.ts';

const CRDS = 300;
const OBJECTS = 5;
const AT_ONCE = [50, 300];
const ROUNDS = Number(process.env.BENCH_PROVIDER_ROUNDS ?? 3);
/** The API server tears down a changed CRD's old handler after five seconds, which must not fall on the next sample. */
const TEARDOWN_MS = 6000;

/** One arm's CRDs, and what has become of their upgrades. */
interface Provider {
  crds: Crd[];
  release: number;
  refused: number;
  unrecorded: number;
}

/** Every CRD of a provider loses a field and switches its storage version, behind two replicas. */
export async function providerUpgrade(rig: Rig): Promise<void> {
  const { plane, installed } = rig;
  const providers = {
    none: await installProvider(rig, 'none'),
    floor: await installProvider(rig, 'floor'),
    guard: await installProvider(rig, 'guard'),
  };
  // No webhook can know that the field is unused with less than one list for each CRD.
  const paths = new Map(providers.floor.crds.map((crd) => [crd.metadata.name, collectionPath(crd, 'v1')]));
  const floor = await startFloor(rig, (name) => plane.api.text({ path: paths.get(name) ?? assert.fail(name) }));
  await rig.guard.stop();
  const replicas = await pMap([1, 2], async () => startGuard(plane, installed, { port: await freePort() }));
  const balancer = await startBalancer(installed.port, () => replicas.map(({ port }) => port));
  try {
    for (const concurrency of AT_ONCE) {
      Object.assign(providers.guard, { refused: 0, unrecorded: 0 });
      const arms = {
        none: () => upgrade(rig, providers.none, concurrency),
        floor: () => upgrade(rig, providers.floor, concurrency),
        guard: () => upgrade(rig, providers.guard, concurrency),
      };
      const samples = await interleave(arms, { rounds: ROUNDS, before: (arm) => useObjects(rig, providers[arm]) });
      const { refused, unrecorded } = providers.guard;
      const measure = `provider upgrade, ${CRDS} CRDs, ${concurrency} at once`;
      printRatio(`${measure}: guard / no webhook`, samples.guard, samples.none);
      printRatio(`${measure}: one list / no webhook`, samples.floor, samples.none);
      print(`${measure}: refused, and unrecorded`, `${refused} and ${unrecorded} of ${CRDS * ROUNDS}`);
    }
    if (providers.none.refused + providers.floor.refused > 0) throw new Error('an arm to compare with was refused');
  } finally {
    floor.close().closeAllConnections();
    await Promise.all([balancer.stop(), ...replicas.map((replica) => replica.stop())]);
  }
}

/** Each release has one unused field less than the one before, and stores the other version. */
function versionsOf(release: number): CrdVersion[] {
  const spares = Array.from({ length: AT_ONCE.length * ROUNDS - release }, (_, i) => [`spare${i}`, { type: 'string' }]);
  const spec = widgetSpec({}, Object.fromEntries(spares));
  const schema = { openAPIV3Schema: { type: 'object', properties: { spec } } };
  return ['v1', 'v2'].map((name, index) => ({ name, served: true, storage: index === release % 2, schema }));
}

async function installProvider({ plane }: Rig, arm: Arm): Promise<Provider> {
  const installOne = (): Promise<Crd> => {
    const crd = widgetCrd(arm);
    return install(plane, { ...crd, spec: { ...crd.spec, versions: versionsOf(0) } }, OBJECTS);
  };
  const crds = await pMap(Array.from({ length: CRDS }), installOne, { concurrency: 30 });
  return { crds, release: 0, refused: 0, unrecorded: 0 };
}

/** As the provider's controllers would, which has the API server build a handler for each CRD. */
async function useObjects({ plane }: Rig, { crds }: Provider): Promise<void> {
  await pMap(crds, (crd) => plane.api.text({ path: collectionPath(crd, 'v1'), query: { limit: 1 } }), {
    concurrency: 8,
  });
  await sleep(TEARDOWN_MS);
}

async function upgrade({ plane }: Rig, provider: Provider, concurrency: number): Promise<void> {
  const patch = { spec: { versions: versionsOf(++provider.release) } };
  const upgradeOne = async ({ metadata }: Crd): Promise<void> => {
    const crd = await patchCrd(plane.api, metadata.name, patch).catch(() => undefined);
    if (!crd) provider.refused++;
    else if (readStorageRecord(crd)?.storage !== storageVersion(crd)) provider.unrecorded++;
  };
  await pMap(provider.crds, upgradeOne, { concurrency });
}
