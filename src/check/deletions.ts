import pMap from 'p-map';
import type { Effects } from '../input/gitops/effects.ts';
import { whyHelmKeeps } from '../input/gitops/helm-release.ts';
import type { HelmUpgrade, RemovedCrd } from '../input/manifests.ts';
import type { Origin } from '../input/origin.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import { toCrd } from '../kube/documents/crd.ts';
import { helmOwner, releaseTitle } from '../kube/ownership.ts';
import type { Crd, ObjectMeta } from '../kube/types.ts';
import { CONCURRENCY } from '../util/progress.ts';
import type { Baseline } from './baselines.ts';
import type { CheckRequest } from './request.ts';

export interface Deletion {
  before: Crd;
  origin?: Origin;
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
  { removals, upgrades }: Effects,
  baseline: Baseline,
  { strict }: CheckRequest,
): Promise<{ deletions: Deletion[]; notes: string[] }> {
  const installed = upgrades.length > 0 ? await baseline.listMetadata() : [];
  const all = [...removals, ...upgrades.flatMap((upgrade) => droppedBy(upgrade, installed))];
  const lives = await pMap(all, ({ name }) => baseline.findCrd(name), { concurrency: CONCURRENCY });
  const deletions = new Map<string, Deletion>();
  const notes = new Map<string, string>();
  for (const [index, removal] of all.entries()) {
    const { name, document, installer = 'the input' } = removal;
    const live = lives[index];
    const isInService = live && !live.metadata.deletionTimestamp && !namesNeverAccepted(live);
    // With `strict` it is judged even if this cluster has nothing left to lose by it, since another may.
    const before = strict && !isInService && document ? toCrd(document) : live;
    const reason = before && removal.whyKept?.(before.metadata);
    if (!before) notes.set(name, `${name} was removed from ${installer}, but is not installed, so nothing is deleted`);
    else if (reason) notes.set(name, `${name} was removed from ${installer}, but is not deleted, because ${reason}`);
    else if (!deletions.has(name)) deletions.set(name, { before, origin: removal });
  }
  return {
    deletions: [...deletions.values()],
    notes: [...notes].flatMap(([name, note]) => (deletions.has(name) ? [] : note)),
  };
}

/** Helm deletes what the release's manifest held and no longer does. Without that, the marks on the CRDs tell. */
function droppedBy(upgrade: HelmUpgrade, installed: ObjectMeta[]): RemovedCrd[] {
  const { release, held, templatedCrds, origin } = upgrade;
  const isMarked = (metadata: ObjectMeta): boolean => {
    const owner = helmOwner(metadata);
    return owner !== undefined && releaseTitle(owner) === releaseTitle(release);
  };
  return installed
    .filter((metadata) => (held ? held.has(metadata.name) : isMarked(metadata)) && !templatedCrds.has(metadata.name))
    .map(({ name }) => ({
      installer: `Helm release ${releaseTitle(release)}`,
      ...origin,
      name,
      whyKept: whyHelmKeeps,
    }));
}
