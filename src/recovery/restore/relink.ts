/**
 * A restored owner has a new uid, and the garbage collector deletes whatever still names the old one as soon as it can
 * look that owner up. So such references are removed before the CRD returns, and written anew once the owners are back.
 */
import pMap from 'p-map';
import { findCrd } from '../../cluster/crds.ts';
import { type Failure, lacksPermission, refusalOf } from '../../cluster/failures.ts';
import { findMetadata } from '../../cluster/objects.ts';
import { type Owned, ownedPath } from '../../cluster/owned.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { objectName } from '../../kube/crd.ts';
import { detachedReferences } from '../../kube/detached.ts';
import type { Crd, KubeObject, ObjectMeta, OwnerReference } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { readDependents, readObjects } from '../copy/open.ts';
import { dependentName, leadsTo, resourceOf } from '../dependents.ts';
import { editReferences, type LinkOutcome, mergeRecords, withoutOwners, withReferences } from '../links.ts';
import { reportLost } from './lost.ts';
import { ownerName, resolveOwners } from './owners.ts';
import type { RestoreTask } from './task.ts';

interface Links {
  /** To be written, with their owners' present uids. */
  wanted: OwnerReference[];
  /** Their owners cannot be found. */
  missing: OwnerReference[];
}

/** Detaches those of `owned` that name a dead owner which `task` is about to restore. Returns them as they were. */
export async function shieldDependents(task: RestoreTask, owned: Owned[]): Promise<Owned[]> {
  const { api, result } = task;
  const live = await findCrd(api, result.crd);
  const find = ownerFinder(api);
  const isDead = async (reference: OwnerReference, dependent: Owned): Promise<boolean> => {
    const owner = live ? await findOwner(task, find, reference, dependent) : 'absent';
    return owner === 'absent' || (owner !== 'unknown' && owner.uid !== reference.uid);
  };
  const shield = async (dependent: Owned): Promise<Owned[]> => {
    const dead: OwnerReference[] = [];
    for (const reference of linksOf(task, dependent)) {
      if (isComingBack(task, reference, dependent) && (await isDead(reference, dependent))) dead.push(reference);
    }
    if (dead.length === 0) return [];
    // If this is refused, so is the relinking, which reports it.
    await editReferences(api, dependent, (present) => withoutOwners(present, dead), task).catch(causeOf);
    return [dependent];
  };
  return (await pMap(owned, shield, { concurrency: CONCURRENCY })).flat();
}

/** Points the dependents that the copy records, and those in `detached`, at the owners that the cluster now has. */
export async function relinkDependents(task: RestoreTask, detached: Owned[], others: RestoreTask[]): Promise<void> {
  const { api, copy, result } = task;
  const find = ownerFinder(api);
  const recorded = await readDependents(copy);
  // The objects of this restore get their saved references with the rest of their metadata.
  const isRestored = (dependent: Owned): boolean =>
    others.some((other) => other.result.crd === resourceOf(dependent) && other.wanted.has(objectName(dependent)));
  const records = [...recorded.filter((one) => !isRestored(one)), ...detached];
  const dependents = mergeRecords(records.filter((one) => linksOf(task, one).length > 0));
  const detachedUids = new Set((copy.manifest.dependents?.detached ? records : detached).map(({ uid }) => uid));

  const gone: Owned[] = [];
  const terminating: Owned[] = [];
  let done = 0;
  const relink = async (dependent: Owned): Promise<void> => {
    try {
      const links = await referencesFor(task, find, dependent, { wasDetached: detachedUids.has(dependent.uid) });
      const outcome = await relinkOne(task, dependent, links);
      if (outcome === 'gone') gone.push(dependent);
      if (outcome === 'terminating') terminating.push(dependent);
    } catch (error) {
      result.failures.push(linkFailure(dependent, error));
    }
    task.progress('linking dependents', ++done, dependents.length);
  };
  await pMap(dependents, relink, { concurrency: CONCURRENCY });
  await reportLost(task, { gone, terminating, recorded: recorded.filter((one) => !isRestored(one)) });
}

/** Links the objects that were saved while they were detached to those of their owners that are back. */
export async function relinkOwnObjects(task: RestoreTask, find: OwnerFinder): Promise<void> {
  const { api, crd, copy, wanted, result } = task;
  const { kind, plural: resource } = crd.spec.names;
  const relink = async ({ apiVersion, metadata }: KubeObject): Promise<void> => {
    const { namespace, name } = metadata;
    const { references } = await resolveOwners(find, {
      namespace,
      name,
      ownerReferences: detachedReferences(metadata),
    });
    const dependent: Owned = { apiVersion, kind, resource, namespace, name, uid: '', ownerReferences: references };
    try {
      const { uid } = (references.length > 0 && (await findMetadata(api, ownedPath(dependent)))) || {};
      if (uid) await relinkOne(task, { ...dependent, uid }, { wanted: references, missing: [] });
    } catch (error) {
      result.failures.push(linkFailure(dependent, error));
    }
  };
  for await (const page of readObjects(copy, JSON.parse)) {
    const due = page.filter(
      ({ metadata }) => detachedReferences(metadata).length > 0 && wanted.has(objectName(metadata)),
    );
    await pMap(due, relink, { concurrency: CONCURRENCY });
  }
}

function linkFailure(dependent: Owned, error: unknown): Failure {
  return { object: dependentName(dependent), cause: `is not linked to its owner: ${causeOf(error)}` };
}

async function relinkOne(task: RestoreTask, dependent: Owned, { wanted, missing }: Links): Promise<LinkOutcome> {
  const { api, dryRun, result } = task;
  if (wanted.length + missing.length === 0) return 'unchanged';
  let unlinked: OwnerReference[] = [];
  const edit = (present: OwnerReference[]): OwnerReference[] => {
    unlinked = withoutOwners(missing, present);
    return withReferences(present, wanted);
  };
  const outcome = await editReferences(api, dependent, edit, { dryRun });
  if (outcome === 'gone' || outcome === 'terminating') return outcome;
  // In a dry run the owners that would be restored are still missing.
  const awaited = dryRun && missing.some((reference) => isComingBack(task, reference, dependent));
  if (outcome === 'changed' || awaited) result.relinked++;
  for (const owner of awaited ? [] : unlinked) {
    result.notes.push(`${dependentName(dependent)} stays detached from ${ownerName(owner)}, which is not there`);
  }
  return outcome;
}

async function referencesFor(
  task: RestoreTask,
  find: OwnerFinder,
  dependent: Owned,
  { wasDetached }: { wasDetached: boolean },
): Promise<Links> {
  const wanted: OwnerReference[] = [];
  const missing: OwnerReference[] = [];
  for (const reference of linksOf(task, dependent)) {
    const owner = await findOwner(task, find, reference, dependent);
    if (typeof owner === 'string' || owner.terminating) missing.push(reference);
    // An owner that never went away has nothing to repair, unless the dependent was detached for a delete.
    else if (owner.uid !== reference.uid || wasDetached) {
      wanted.push({ ...reference, uid: owner.uid });
    }
  }
  return { wanted, missing };
}

/** The dependent's references to the task's CRD, and to those of its objects that are selected. */
function linksOf({ savedCrd, select }: RestoreTask, dependent: Owned): OwnerReference[] {
  return dependent.ownerReferences.filter(
    (reference) =>
      leadsTo(savedCrd, reference, dependent) &&
      (reference.uid === savedCrd.metadata.uid || !select || select(ownerOf(savedCrd, reference, dependent))),
  );
}

function isComingBack({ savedCrd, wanted }: RestoreTask, reference: OwnerReference, dependent: Owned): boolean {
  return reference.uid === savedCrd.metadata.uid || wanted.has(objectName(ownerOf(savedCrd, reference, dependent)));
}

function ownerOf({ spec }: Crd, { name }: OwnerReference, { namespace }: Owned): ObjectMeta {
  return spec.scope === 'Namespaced' ? { namespace, name } : { name };
}

/** At the version of the copy, because the one in the reference may no longer be served. */
function findOwner(
  { savedCrd, copy }: RestoreTask,
  find: OwnerFinder,
  reference: OwnerReference,
  { namespace }: Owned,
): ReturnType<OwnerFinder> {
  if (reference.uid === savedCrd.metadata.uid) return find(reference, namespace);
  return find({ ...reference, apiVersion: `${savedCrd.spec.group}/${copy.manifest.version}` }, namespace);
}

/** A missing permission for one kind of dependent is no reason to give up on the others. */
function causeOf(error: unknown): string {
  return lacksPermission(error) ? messageOf(error) : refusalOf(error);
}
