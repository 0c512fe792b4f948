/** The losses that need no snapshot: what is Terminating now, and what an earlier run has released. */
import type { Api } from '../../client/api.ts';
import { findCrd, findExactCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { command } from '../../kube/command.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { identifyCluster, isFromElsewhere } from '../copy/cluster.ts';
import { findCopy } from '../copy/find.ts';
import { type Copy, readObjects } from '../copy/open.ts';
import { type Loss, type LossSource, type ObjectFilter, sourceOf } from '../loss.ts';
import { interruptedRescue } from '../removal/earlier.ts';

export const isTerminating = ({ deletionTimestamp }: ObjectMeta): boolean => deletionTimestamp !== undefined;

/** The loss that `rescue` takes back: what is Terminating, or else what the last rescue in the folder saved. */
export async function lossToRescue(api: Api, name: string, folder: string): Promise<Loss> {
  const crd = await findExactCrd(api, name);
  const isStuck = (await lastDeletion(api, name)) !== undefined;
  const interrupted = crd && (await interruptedRescue(crd, folder));
  const source = interrupted
    ? await rescuedSource(interrupted)
    : isStuck
      ? undefined
      : await lastRescue(api, name, folder);
  if (source || isStuck) return { crd: name, sources: source ? [source] : [], terminating: isTerminating };
  if (crd) throw new Error(`${name} is not being deleted, nor are any of its objects, so there is nothing to rescue`);
  const undo = command('crd-keeper', 'undo', name);
  throw new Error(`the cluster has no CRD named ${name}, and ${folder} holds no rescue of it; try "${undo}"`);
}

/** When the CRD was deleted if it is Terminating, or else the last of its objects that are. */
export async function lastDeletion(
  api: Api,
  name: string,
  filter: ObjectFilter = () => true,
): Promise<string | undefined> {
  const crd = await findCrd(api, name);
  if (!crd || crd.metadata.deletionTimestamp) return crd?.metadata.deletionTimestamp;
  return (await terminatingObjects(api, crd)).filter(filter).reduce(laterDeletion, undefined);
}

export async function terminatingObjects(api: Api, crd: Crd): Promise<ObjectMeta[]> {
  const found: ObjectMeta[] = [];
  for await (const { objects } of clusterSource(api).pages(crd, { metadataOnly: true })) {
    found.push(...objects.map(({ metadata }) => metadata).filter(isTerminating));
  }
  return found;
}

/** What the last release of this CRD's objects in this cluster has saved in the folder. */
export async function lastRescue(api: Api, name: string, folder: string): Promise<LossSource | undefined> {
  const copy = await findCopy(folder, name, ({ madeBy }) => madeBy === 'rescue');
  return copy && !isFromElsewhere(copy.manifest, await identifyCluster(api)) ? rescuedSource(copy) : undefined;
}

/** When the delete that this copy was made for was sent. */
export async function deletionIn({ copy, saved }: LossSource): Promise<string> {
  let latest: string | undefined;
  for await (const objects of readObjects(copy, JSON.parse))
    latest = objects.map(({ metadata }) => metadata).reduce(laterDeletion, latest);
  return saved.metadata.deletionTimestamp ?? latest ?? copy.manifest.createdAt;
}

/** The copy is a whole backup. If the CRD stayed, only its Terminating objects were released. */
async function rescuedSource(copy: Copy): Promise<LossSource> {
  const source = await sourceOf(copy);
  return source.saved.metadata.deletionTimestamp ? source : { ...source, filter: isTerminating };
}

function laterDeletion(latest: string | undefined, metadata: ObjectMeta): string | undefined {
  return (metadata.deletionTimestamp ?? '') > (latest ?? '') ? metadata.deletionTimestamp : latest;
}
