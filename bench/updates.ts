import { setTimeout as sleep } from 'node:timers/promises';
import { APPLY_PATCH, type ApiRequest, MERGE_PATCH } from '../src/client/api.ts';
import { crdPath } from '../src/client/paths.ts';
import { requireCrd } from '../src/cluster/crds.ts';
import type { Crd, Schema } from '../src/kube/types.ts';
import { type Arm, edited, install, prometheus } from './fixtures.ts';
import { startFloor } from './floor.ts';
import { interleave, printRatio } from './measure.ts';
import { metric, type Rig, restartGuard } from './rig.ts';

type Way = (crd: Crd) => Omit<ApiRequest, 'path'>;

const OBJECTS = 20;
/** The API server goes on working after a CRD is written, which would slow the next sample. */
const SETTLE_MS = 1000;

const replace: Way = (body) => ({ method: 'PUT', body });
const dryRun: Way = (body) => ({ method: 'PUT', query: { dryRun: 'All' }, body });

/** The CRD is too large for a client-side `kubectl apply`. */
const WAYS: Record<string, Way> = {
  'server-side apply': ({ apiVersion, kind, metadata: { name }, spec }) => ({
    method: 'PATCH',
    contentType: APPLY_PATCH,
    query: { fieldManager: 'bench', force: true },
    body: { apiVersion, kind, metadata: { name }, spec },
  }),
  'dry-run replace': dryRun,
  // Last, because the label stays, and brings in one more webhook.
  "Helm's merge patch": ({ spec: { versions } }) => ({
    method: 'PATCH',
    contentType: MERGE_PATCH,
    body: { metadata: { labels: { 'app.kubernetes.io/managed-by': 'Helm' } }, spec: { versions } },
  }),
};

let serial = 0;

export async function harmlessUpdates(rig: Rig): Promise<void> {
  const compare = await comparer(rig);
  for (const [name, way] of Object.entries(WAYS)) {
    await compare(`harmless update of the Prometheus CRD, ${name}`, { way, edit: reword });
  }
}

/** The cheapest write has the worst ratio. This says how much of it any server could change. */
export async function replaceFloor(rig: Rig): Promise<void> {
  const stopFloor = await startFloor(rig, { reads: 'nothing' });
  try {
    const compare = await comparer(rig, ['floor']);
    await compare('harmless update of the Prometheus CRD, replace', { way: replace, edit: reword, rounds: 200 });
  } finally {
    await stopFloor();
  }
}

export async function firstVerdicts(rig: Rig): Promise<void> {
  const compare = await comparer(rig);
  const expectScans = async (scans: number): Promise<void> => {
    if ((await metric(rig, 'scanned_objects_total')) !== scans * OBJECTS) throw new Error('a verdict needed no scan');
  };
  await compare('first verdict on a tightened schema', { way: dryRun, edit: tighten, rounds: 15 });
  await expectScans(15);
  const prepare = (): Promise<void> => restartGuard(rig);
  await compare('  as the first review of a new process', { way: dryRun, edit: tighten, rounds: 9, prepare });
  await expectScans(1);
}

interface Comparison {
  way: Way;
  edit(spec: Schema): unknown;
  rounds?: number;
  /** Runs before each of the guard's samples. */
  prepare?(): Promise<void>;
}

type Compare = (measure: string, comparison: Comparison) => Promise<void>;

async function comparer(rig: Rig, others: Arm[] = []): Promise<Compare> {
  const { api } = rig.plane;
  const arms: Arm[] = ['none', 'guard', ...others];
  const crds = {} as Record<Arm, Crd>;
  for (const arm of arms) crds[arm] = await installPrometheus(rig, arm);
  return async (measure, { way, edit, rounds = 100, prepare }) => {
    let request: ApiRequest;
    const before = async (arm: Arm): Promise<void> => {
      if (arm === 'guard') await prepare?.();
      const { name } = crds[arm].metadata;
      const { body, ...rest } = way(edited(await requireCrd(api, name), edit));
      request = { ...rest, path: crdPath(name), body: JSON.stringify(body) };
      await sleep(SETTLE_MS);
    };
    const send = (): Promise<string> => api.text(request);
    const sends = Object.fromEntries(arms.map((arm) => [arm, send])) as Record<Arm, typeof send>;
    const samples = await interleave(sends, { rounds, before });
    printRatio(`${measure} / no webhook`, samples.guard, samples.none);
    for (const arm of others) {
      printRatio(`  the ${arm} / no webhook`, samples[arm], samples.none);
      printRatio(`  the guard / the ${arm}`, samples.guard, samples[arm]);
    }
  };
}

export async function installPrometheus(rig: Rig, arm: Arm): Promise<Crd> {
  const { crd, spec } = await prometheus(arm);
  return install(rig.plane, crd, OBJECTS, spec);
}

function reword(spec: Schema): void {
  Object.assign(spec, { description: `Revision ${serial++}.` });
}

/** Bounds every string directly under `spec`, differently each time, so that nothing compiled can be reused. */
export function tighten(spec: Schema): void {
  const maxLength = 2000 + serial++;
  for (const field of Object.values(spec.properties ?? {})) if (field.type === 'string') field.maxLength = maxLength;
}
