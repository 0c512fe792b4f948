import { setTimeout as sleep } from 'node:timers/promises';
import { type Guard, startGuard } from '../scripts/control-plane/guard.ts';
import { freePort } from '../scripts/control-plane/process.ts';
import { JSON_PATCH, MERGE_PATCH } from '../src/client/api.ts';
import { collectionPath, crdPath, subPath, VALIDATING_WEBHOOKS } from '../src/client/paths.ts';
import { isStillChecking, retryWhileChecking } from '../src/cluster/failures.ts';
import { DEFAULT_NAME } from '../src/kube/names.ts';
import type { Crd, Schema } from '../src/kube/types.ts';
import { startDrainingRelay } from './draining-relay.ts';
import { edited, install, widgetCrd } from './fixtures.ts';
import { memoryOf, print } from './measure.ts';
import { dryUpdate, metric, type Rig, restartGuard } from './rig.ts';

const TEXT = { type: 'string' };
const BLOB: Schema = { type: 'object', properties: { text: TEXT, spare: TEXT } };
const RETRY_PAUSE_MS = 5000;
const MAX_ATTEMPTS = 100;

/** No object sets `spare`, so this is harmless, but only a scan can tell. */
const withoutSpare = (crd: Crd): Crd => edited(crd, (spec) => delete spec.properties?.spare);

function installBlobs({ plane }: Rig, sizes: number[]): Promise<Crd> {
  const specOf = (index: number): object => ({ text: 'x'.repeat(sizes[index] ?? 0) });
  return install(plane, widgetCrd('guard', BLOB), sizes.length, specOf);
}

function passEventually(rig: Rig, crd: Crd): Promise<string> {
  return retryWhileChecking(() => dryUpdate(rig, crd.metadata.name, withoutSpare(crd)));
}

export async function mixedSizes(rig: Rig): Promise<void> {
  const crd = await installBlobs(rig, [...Array(120).fill(10), ...Array(250).fill(700_000)]);
  const path = collectionPath(crd, 'v1');
  const data = (await rig.plane.api.text({ path })).length;
  const pages: { limit: string; bytes: number }[] = [];
  const relay = await startDrainingRelay(rig, (url, bytes) => {
    if (url.pathname === path) pages.push({ limit: url.searchParams.get('limit') ?? 'none', bytes });
  });
  try {
    await restartGuard(rig, { kubeconfig: relay.kubeconfig });
    await passEventually(rig, crd);
  } finally {
    relay.stop();
  }
  const built = pages.reduce((sum, { bytes }) => sum + bytes, 0);
  const limits = pages.slice(0, 6).map(({ limit }) => limit);
  print('bytes built for a scan of mixed sizes / the data', `${(built / data).toFixed(2)}  (limits ${limits} ...)`);
}

export async function largeObjects(rig: Rig): Promise<void> {
  for (const { label, bytes, count } of [
    { label: '300 KiB', bytes: 300 * 1024, count: 100 },
    { label: '1 MB', bytes: 1_000_000, count: 60 },
  ]) {
    const crds: Crd[] = [];
    while (crds.length < 8) crds.push(await installBlobs(rig, Array(count).fill(bytes)));
    await restartGuard(rig);
    await Promise.all(crds.map((crd) => passEventually(rig, crd)));
    print(`peak memory, 8 scans of ${count} objects of ${label}`, `${memoryOf(rig.guard, 'VmHWM')} MiB`);
  }
}

/** The worst that a Service can do: each attempt goes to the other replica. */
export async function twoReplicas(rig: Rig, count: number): Promise<void> {
  const crd = await install(rig.plane, widgetCrd('guard'), count);
  const second = await startGuard(rig.plane, rig.installed, { port: await freePort() });
  try {
    let attempts = 1;
    while (!(await isAdmitted(rig, withoutSpare(crd)))) {
      if (++attempts > MAX_ATTEMPTS) throw new Error('the change never passed');
      await routeTo(rig, attempts % 2 === 0 ? second : rig.guard);
      await sleep(RETRY_PAUSE_MS);
    }
    const scansOf = async (guard: Guard): Promise<number> =>
      (await metric({ ...rig, guard }, 'scans_total')) + (await metric({ ...rig, guard }, 'scans_running'));
    const scans = await Promise.all([rig.guard, second].map(scansOf));
    print(`scans of ${count} objects by each of two replicas`, `${scans.join(' and ')}  (passed at try ${attempts})`);
  } finally {
    await second.stop();
  }
}

async function isAdmitted({ plane }: Rig, { metadata, spec }: Crd): Promise<boolean> {
  try {
    await plane.api.text({ method: 'PATCH', path: crdPath(metadata.name), body: { spec }, contentType: MERGE_PATCH });
    return true;
  } catch (error) {
    if (isStillChecking(error)) return false;
    throw error;
  }
}

async function routeTo({ plane }: Rig, { port }: Guard): Promise<void> {
  const path = subPath(VALIDATING_WEBHOOKS, DEFAULT_NAME);
  const { webhooks } = await plane.api.json<{ webhooks: unknown[] }>({ path });
  const body = webhooks.map((_, i) => ({ op: 'add', path: `/webhooks/${i}/clientConfig/service/port`, value: port }));
  await plane.api.text({ method: 'PATCH', path, body, contentType: JSON_PATCH });
}
