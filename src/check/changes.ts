import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import type { Effects, Unrendered } from '../input/effects.ts';
import type { PlacedManifest } from '../input/manifests.ts';
import { type CrdNames, requestedNames } from '../kube/documents/crd-names.ts';
import { predict } from '../kube/documents/predict.ts';
import { countDependents } from '../recovery/dependents.ts';
import { once } from '../util/once.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import type { Baseline } from './baselines.ts';
import { type Checked, type CheckOptions, checkDelete, checkManifest } from './check.ts';
import { type Deletion, namedDeletions, removedCrds } from './deletions.ts';
import { checkKept } from './kept-crd.ts';
import type { CheckRequest } from './request.ts';
import { strandedFinder } from './stranded.ts';

/** Each check may hold a page of objects and a compiled schema. */
const CHECKS_AT_ONCE = 4;

export interface CheckedChanges {
  all: Checked[];
  unrendered: Unrendered[];
  /** About the run as a whole. */
  notes: string[];
}

/** Checks every change against one baseline. `applying`: this program is about to write the CRDs, and deletes none. */
export async function checkAll(
  request: CheckRequest,
  effects: Effects,
  baseline: Baseline,
  { applying = false, progress }: { applying?: boolean; progress: Progress },
): Promise<CheckedChanges> {
  const removed = await removedCrds(applying ? { ...effects, drops: [] } : effects, baseline, request);
  const deletions = [...(await namedDeletions(request, baseline)), ...removed.deletions];
  const { manifests, notes } = await written(effects.manifests, deletions, baseline);
  const options: CheckOptions = {
    strict: request.strict,
    applying,
    progress,
    allNames: once(() => namesAfter(baseline, manifests, deletions)),
    findStranded: strandedFinder(baseline.api, progress),
  };
  const writes = await pMap(manifests, (manifest) => checkManifest(baseline, manifest, options), {
    concurrency: CHECKS_AT_ONCE,
  });
  const deletes = await pMap(
    deletions,
    async ({ before, origin }) => ({ ...(await checkDelete(baseline, before, options)), origin }),
    { concurrency: CHECKS_AT_ONCE },
  );
  const losses = await pMap(removed.kept, async (kept) => (await checkKept(baseline, kept)) ?? [], {
    concurrency: CHECKS_AT_ONCE,
  });
  const all = [...writes, ...(await withDependents(deletes, deletions, baseline, progress)), ...losses.flat()];
  const hint = await baseHint(request, manifests, baseline);
  return {
    all,
    unrendered: effects.unrendered,
    notes: [...baseline.notes, ...hint, ...effects.notes, ...removed.notes, ...notes],
  };
}

/** What would be written to this cluster. A CRD that is deleted and then created again counts as the delete. */
async function written(
  all: PlacedManifest[],
  deletions: Deletion[],
  baseline: Baseline,
): Promise<{ manifests: PlacedManifest[]; notes: string[] }> {
  const left = new Map<string, string[]>();
  const isWritten = async (manifest: PlacedManifest): Promise<boolean> => {
    const { crd, createOnly } = manifest;
    if (deletions.some(({ before }) => before.metadata.name === crd.metadata.name)) return false;
    const live = createOnly && (await baseline.findCrd(crd.metadata.name));
    if (!live || isDeepStrictEqual(predict(manifest, live).after.spec, live.spec)) return true;
    left.set(createOnly, [...(left.get(createOnly) ?? []), crd.metadata.name]);
    return false;
  };
  const kept = await pMap(all, isWritten, { concurrency: CONCURRENCY });
  const notes = [...left].map(([reason, names]) => `${reason}, so these stay as they are: ${names.sort().join(', ')}`);
  return { manifests: all.filter((_, index) => kept[index]), notes };
}

async function namesAfter(baseline: Baseline, manifests: PlacedManifest[], deletions: Deletion[]): Promise<CrdNames[]> {
  const requested = manifests.map(({ crd }) => requestedNames(crd));
  const replaced = new Set([
    ...requested.map(({ crd }) => crd),
    ...deletions.map(({ before }) => before.metadata.name),
  ]);
  return [...(await baseline.listNames()).filter(({ crd }) => !replaced.has(crd)), ...requested];
}

async function withDependents(
  deletes: Checked[],
  deletions: Deletion[],
  { api }: Baseline,
  progress: Progress,
): Promise<Checked[]> {
  if (!api) return deletes;
  const crds = deletions.map(({ before }) => before);
  const dependents = await countDependents(api, crds, progress);
  return deletes.map((checked) => ({ ...checked, dependents: dependents.get(checked.crd) }));
}

async function baseHint(
  { from, strict, base }: CheckRequest,
  manifests: PlacedManifest[],
  baseline: Baseline,
): Promise<string[]> {
  if (!from || !strict || base || manifests.length === 0) return [];
  const isLacking = (await baseline.listMetadata()).some(
    ({ name }) => !manifests.some(({ crd }) => crd.metadata.name === name),
  );
  return isLacking ? ['--from holds CRDs that the input lacks; --base judges those as deletes'] : [];
}
