import pMap from 'p-map';
import { callEtcd } from '../scripts/control-plane/etcd-client.ts';
import { waitFor } from '../scripts/control-plane/process.ts';
import type { Api } from '../src/client/api.ts';
import { listCrdNames } from '../src/cluster/crd-names.ts';
import { deleteCrd } from '../src/cluster/crds.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import type { Crd } from '../src/kube/types.ts';
import { listSnapshots } from '../src/recovery/snapshots/list.ts';
import { openAsOneCopy } from '../src/recovery/snapshots/merge.ts';
import { messageOf } from '../src/util/errors.ts';
import { installMany, widgetCrd } from './fixtures.ts';
import { startFloor } from './floor.ts';
import { interleave, print, printRatio, timed } from './measure.ts';
import { packageManager, type Rig, setPolicy, settle, withTwoReplicas } from './rig.ts';

const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

/** 200 of 500 CRDs are deleted at once. They are empty, and nobody has read them, so the API server has no cache yet. */
export async function emptyDeletes(rig: Rig): Promise<void> {
  const { plane } = rig;
  const api = await packageManager(rig);
  await installMany(plane, 300, () => widgetCrd('none'), 0);
  let doomed: Crd[] = [];
  const stops = [await startFloor(rig, { reads: 'one object', replicas: 2 })];
  const refusals = { floor: [] as string[], history: [] as string[], guard: [] as string[] };
  const arm = (name: keyof typeof refusals) => async (): Promise<void> => {
    refusals[name].push(...(await deleteAll(api, doomed)));
  };
  const before = async (name: keyof typeof refusals): Promise<void> => {
    await pMap(doomed, ({ metadata }) => deleteCrd(plane.api, metadata.name).catch(() => {}), { concurrency: 8 });
    await waitFor('the last round to go', async () => (await listCrdNames(plane.api)).length === 300);
    doomed = await installMany(plane, 200, () => widgetCrd(name), 0);
    await settle();
  };
  try {
    stops.push(await startFloor(rig, { reads: 'the history', replicas: 2, arm: 'history' }));
    const arms = { floor: arm('floor'), history: arm('history'), guard: arm('guard') };
    const samples = await withTwoReplicas(rig, () => interleave(arms, { rounds: ROUNDS, before }));
    printRatio('200 of 500 empty CRDs deleted at once: guard / floor', samples.guard, samples.floor);
    printRatio('  a floor that also reads the history / floor', samples.history, samples.floor);
    printRatio('  guard / the floor that also reads the history', samples.guard, samples.history);
    for (const [name, causes] of Object.entries(refusals))
      printRefusals(`  refused by the ${name}`, causes, 200 * ROUNDS);
  } finally {
    await Promise.all(stops.map((stop) => stop()));
  }
}

/** 300 CRDs of 3 objects are deleted at once in warn mode. */
export async function populatedDeletes(rig: Rig): Promise<void> {
  const { plane } = rig;
  const api = await packageManager(rig);
  await setPolicy(rig, 'mode: warn');
  const crds = await installMany(plane, 300, () => widgetCrd('guard'), 3);
  await withTwoReplicas(rig, async () => {
    await settle();
    let refusals: string[] = [];
    const ms = await timed(async () => {
      refusals = await deleteAll(api, crds);
    });
    print('300 populated CRDs deleted at once in warn mode', `${(ms / 1000).toFixed(1)} s`);
    printRefusals('  refused', refusals, crds.length);
    await settle();
  });
  const snapshots = await listSnapshots(plane.api, DEFAULT_NAMESPACE);
  let saved = 0;
  for (const { metadata } of crds) {
    // Objects that were saved as they went may be spread over several snapshots.
    const [newest, ...older] = snapshots.filter(({ crd, contents }) => crd === metadata.name && contents);
    if (newest && (await openAsOneCopy(plane.api, [newest, ...older])).manifest.objects === 3) saved++;
  }
  print('  with all their objects in snapshots', `${saved} of ${crds.length}`);
}

/** What 500 small snapshots write to etcd, and what the holds of their CRDs write. Eight CRDs are deleted at a time. */
export async function snapshotWrites(rig: Rig): Promise<void> {
  const { plane } = rig;
  await setPolicy(rig, 'mode: warn');
  const crds = await installMany(plane, 500, () => widgetCrd('guard'), 3);
  await pMap(crds, ({ metadata }) => deleteCrd(plane.api, metadata.name), { concurrency: 8 });
  await settle();
  print('snapshots', String((await listSnapshots(plane.api, DEFAULT_NAMESPACE)).length));
  const keys = { secrets: 'snapshot-', leases: 'snapshot-', serviceaccounts: 'holds' };
  for (const [resource, name] of Object.entries(keys)) {
    const bytes = await bytesWritten(rig, `/registry/${resource}/${DEFAULT_NAMESPACE}/${DEFAULT_NAME}-${name}`);
    print(`  written to their ${resource}`, `${(bytes / 1e6).toFixed(1)} MB`);
  }
}

/** Every revision of the keys with this prefix, as far back as etcd has them. */
async function bytesWritten({ plane }: Rig, prefix: string): Promise<number> {
  type Range = { kvs?: { key: string; value: string; mod_revision: string }[] };
  const range = (request: object): Promise<Range> => callEtcd(plane, 'range', request);
  let bytes = 0;
  for (const latest of (await range({ key: btoa(prefix), range_end: btoa(`${prefix}~`) })).kvs ?? []) {
    let entry: typeof latest | undefined = latest;
    while (entry) {
      bytes += atob(entry.value).length;
      entry = (await range({ key: entry.key, revision: Number(entry.mod_revision) - 1 })).kvs?.[0];
    }
  }
  return bytes;
}

/** Returns why each refused delete was refused. */
async function deleteAll(api: Api, crds: Crd[]): Promise<string[]> {
  return (await pMap(crds, ({ metadata }) => deleteCrd(api, metadata.name).then(() => [], messageOf))).flat();
}

function printRefusals(measure: string, causes: string[], total: number): void {
  print(measure, `${causes.length} of ${total}${causes[0] ? `, such as: ${causes[0].slice(0, 300)}` : ''}`);
}
