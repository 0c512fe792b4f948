import pMap from 'p-map';
import type { BaseCrd } from '../input/base.ts';
import { removedInstallerNotes } from '../input/installers.ts';
import type { Origin, PlacedManifest } from '../input/manifests.ts';
import type { ChangeOptions } from '../input/options.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import { toCrd } from '../kube/documents/crd.ts';
import { type CrdNames, requestedNames } from '../kube/documents/crd-names.ts';
import type { Crd } from '../kube/types.ts';
import { countDependents } from '../recovery/dependents.ts';
import type { Progress } from '../util/progress.ts';
import type { Baseline } from './baselines.ts';
import { type ChartManifests, chartManifests } from './chart-manifests.ts';
import { type Checked, type CheckOptions, checkDelete, checkManifest } from './check.ts';
import { type CheckRequest, removedCrds, requireCrds } from './request.ts';
import { strandedFinder } from './stranded.ts';

/** Each check may hold a page of objects and a compiled schema. */
const CHECKS_AT_ONCE = 4;

export interface CheckedChanges {
  all: Checked[];
  /** About the run as a whole. */
  notes: string[];
}

interface Deletion {
  before: Crd;
  origin?: Origin;
}

/** Checks every change that the flags name. `applying`: this program is about to write the CRDs itself. */
export async function checkAll(
  flags: ChangeOptions,
  request: CheckRequest,
  baseline: Baseline,
  { applying = false, progress }: { applying?: boolean; progress: Progress },
): Promise<CheckedChanges> {
  const input: ChartManifests = flags.chart ? await chartManifests(flags.chart, flags, baseline) : request.files;
  if (flags.chart) requireCrds(flags, input, request.base, `chart ${flags.chart} with these values`);
  const notes = [
    ...input.notes,
    ...request.base.notes,
    ...removedInstallerNotes(request.base.installers, input.installers),
  ];
  const deletions = [
    ...(await namedDeletions(flags, baseline)),
    ...(await removals(flags, removedCrds(request.base, input), baseline, notes)),
  ];
  let names: Promise<CrdNames[]> | undefined;
  const allNames = (): Promise<CrdNames[]> => {
    names ??= namesAfter(baseline, input.manifests, deletions);
    return names;
  };

  const options: CheckOptions = {
    strict: flags.strict,
    patient: applying,
    progress,
    allNames,
    findStranded: strandedFinder(baseline.api, progress),
    upgrade: applying ? undefined : input,
  };
  const writes = await pMap(input.manifests, (manifest) => checkManifest(baseline, manifest, options), {
    concurrency: CHECKS_AT_ONCE,
  });
  const deletes = await pMap(
    deletions,
    async ({ before, origin }) => ({ ...(await checkDelete(baseline, before, options)), origin }),
    { concurrency: CHECKS_AT_ONCE },
  );
  const all = [...writes, ...(await withDependents(deletes, deletions, baseline, progress))];
  return { all, notes: [...baseline.notes, ...notes] };
}

function namedDeletions(flags: ChangeOptions, baseline: Baseline): Promise<Deletion[]> {
  return pMap(new Set(flags.delete), async (name) => {
    const before = await baseline.findCrd(name);
    if (!before) throw new Error(`there is no CRD named ${name} to delete`);
    return { before };
  });
}

/** With `--strict` a removed CRD is judged even if this cluster has nothing left to lose by it, since another may. */
async function removals(
  flags: ChangeOptions,
  crds: BaseCrd[],
  baseline: Baseline,
  notes: string[],
): Promise<Deletion[]> {
  const deletions: Deletion[] = [];
  for (const removed of crds) {
    const live = await baseline.findCrd(removed.name);
    const isInService = live && !live.metadata.deletionTimestamp && !namesNeverAccepted(live);
    const before = flags.strict && !isInService ? toCrd(removed.document) : live;
    if (before) deletions.push({ before, origin: removed });
    else notes.push(`${removed.name} was removed from the input, but is not installed, so nothing is deleted`);
  }
  return deletions;
}

async function namesAfter(baseline: Baseline, manifests: PlacedManifest[], deletions: Deletion[]): Promise<CrdNames[]> {
  const written = manifests.map(({ crd }) => requestedNames(crd));
  const replaced = new Set([...written.map(({ crd }) => crd), ...deletions.map(({ before }) => before.metadata.name)]);
  return [...(await baseline.listNames()).filter(({ crd }) => !replaced.has(crd)), ...written];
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
