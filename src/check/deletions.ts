import pMap from 'p-map';
import type { DroppedObjects } from '../input/dropped-objects.ts';
import type { Effects, RemovedCrd } from '../input/effects.ts';
import type { Origin } from '../input/origin.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import { toCrd } from '../kube/documents/crd.ts';
import type { Crd } from '../kube/types.ts';
import { CONCURRENCY } from '../util/progress.ts';
import type { Baseline } from './baselines.ts';
import type { CheckRequest } from './request.ts';

export interface Deletion {
  before: Crd;
  origin?: Origin;
}

/** A removed CRD that its tool leaves in the cluster. */
export interface KeptCrd {
  live: Crd;
  origin: Origin;
  objects: DroppedObjects;
}

function isInService(live: Crd | undefined): live is Crd {
  return live !== undefined && !live.metadata.deletionTimestamp && !namesNeverAccepted(live);
}

export function namedDeletions(request: CheckRequest, baseline: Baseline): Promise<Deletion[]> {
  return pMap(new Set(request.delete), async (name) => {
    const before = await baseline.findCrd(name);
    if (!before) throw new Error(`there is no CRD named ${name} to delete`);
    return { before };
  });
}

/** The CRDs that the change would have deleted from this cluster, and a note on each removed one that it would not. */
export async function removedCrds(
  { removals, drops }: Effects,
  baseline: Baseline,
  { strict }: CheckRequest,
): Promise<{ deletions: Deletion[]; kept: KeptCrd[]; notes: string[] }> {
  const installed = drops.length > 0 ? await baseline.listMetadata() : [];
  const dropped = drops.flatMap((drop) => installed.filter(drop.includes).map(({ name }) => ({ ...drop, name })));
  const all: RemovedCrd[] = [...removals, ...dropped];
  const lives = await pMap(all, ({ name }) => baseline.findCrd(name), { concurrency: CONCURRENCY });
  const deletions = new Map<string, Deletion>();
  const kept: KeptCrd[] = [];
  const notes = new Map<string, string>();
  for (const [index, removal] of all.entries()) {
    const { name, document, objects, installer = 'the input' } = removal;
    const live = lives[index];
    // With `strict` it is judged even if this cluster has nothing left to lose by it, since another may.
    const before = strict && !isInService(live) && document ? toCrd(document) : live;
    const reason = before && removal.whyKept?.(before.metadata);
    if (!before) notes.set(name, `${name} was removed from ${installer}, but is not installed, so nothing is deleted`);
    else if (reason) notes.set(name, `${name} was removed from ${installer}, but is not deleted, because ${reason}`);
    else if (!deletions.has(name)) deletions.set(name, { before, origin: removal });
    if (reason && objects && isInService(live)) kept.push({ live, origin: removal, objects });
  }
  return {
    deletions: [...deletions.values()],
    kept: kept.filter(({ live }) => !deletions.has(live.metadata.name)),
    notes: [...notes].flatMap(([name, note]) => (deletions.has(name) ? [] : note)),
  };
}
