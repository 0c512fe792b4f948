/**
 * A restored owner has a new uid, and the garbage collector deletes whatever still names the old one as soon as it can
 * look that owner up. So such references are removed before the CRD returns, and written anew once the owners are back.
 */
import pMap from 'p-map';
import { findCrd } from '../../cluster/crds.ts';
import { lacksPermission, refusalOf } from '../../cluster/failures.ts';
import type { Owned } from '../../cluster/owned.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { objectName } from '../../kube/crd.ts';
import type { Crd, ObjectMeta, OwnerReference } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { readDependents } from '../copy.ts';
import { dependentName, leadsTo, resourceOf, tallyDependents } from '../dependents.ts';
import { editReferences, type LinkOutcome, withoutOwners, withReferences } from '../links.ts';
import { ownerName } from './owners.ts';
import type { RestoreTask } from './task.ts';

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

/** Points the dependents that the copy records, and those in `shielded`, at the owners that the cluster now has. */
export async function relinkDependents(task: RestoreTask, shielded: Owned[], others: RestoreTask[]): Promise<void> {
  const { api, copy, result } = task;
  const find = ownerFinder(api);
  const recorded = await readDependents(copy);
  const byUid = new Map([...recorded, ...shielded].map((dependent) => [dependent.uid, dependent]));
  // The objects of this restore get their references with the rest of their metadata.
  const isRestored = (dependent: Owned): boolean =>
    others.some((other) => other.result.crd === resourceOf(dependent) && other.wanted.has(objectName(dependent)));
  const dependents = [...byUid.values()].filter((one) => linksOf(task, one).length > 0 && !isRestored(one));

  const gone: Owned[] = [];
  let done = 0;
  const relink = async (dependent: Owned): Promise<void> => {
    try {
      if ((await relinkOne(task, find, dependent)) === 'gone') gone.push(dependent);
    } catch (error) {
      result.failures.push({
        object: dependentName(dependent),
        cause: `is not linked to its owner: ${causeOf(error)}`,
      });
    }
    task.progress('linking dependents', ++done, dependents.length);
  };
  await pMap(dependents, relink, { concurrency: CONCURRENCY });
  result.lostDependents = tallyDependents(withTheirDependents(gone, recorded).filter((one) => !isRestored(one)));
}

async function relinkOne(task: RestoreTask, find: OwnerFinder, dependent: Owned): Promise<LinkOutcome> {
  const { api, dryRun, result } = task;
  const { wanted, missing } = await referencesFor(task, find, dependent);
  if (wanted.length + missing.length === 0) return 'unchanged';
  let unlinked: OwnerReference[] = [];
  const edit = (present: OwnerReference[]): OwnerReference[] => {
    unlinked = withoutOwners(missing, present);
    return withReferences(present, wanted);
  };
  const outcome = await editReferences(api, dependent, edit, { dryRun });
  if (outcome === 'gone') return outcome;
  // In a dry run the owners that would be restored are still missing.
  const awaited = dryRun && missing.some((reference) => isComingBack(task, reference, dependent));
  if (outcome === 'changed' || awaited) result.relinked++;
  for (const owner of awaited ? [] : unlinked) {
    result.notes.push(`${dependentName(dependent)} stays detached from ${ownerName(owner)}, which is not there`);
  }
  return outcome;
}

/** `wanted` are to be written, with their present uids. The owners of `missing` cannot be found. */
async function referencesFor(
  task: RestoreTask,
  find: OwnerFinder,
  dependent: Owned,
): Promise<{ wanted: OwnerReference[]; missing: OwnerReference[] }> {
  const wanted: OwnerReference[] = [];
  const missing: OwnerReference[] = [];
  for (const reference of linksOf(task, dependent)) {
    const owner = await findOwner(task, find, reference, dependent);
    if (typeof owner === 'string' || owner.terminating) missing.push(reference);
    // An owner that never went away has nothing to repair, unless the dependent was detached for a delete.
    else if (owner.uid !== reference.uid || task.copy.manifest.dependents?.detached) {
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

/** Adds the recorded objects that had no owners but these, and so went with them. */
function withTheirDependents(gone: Owned[], recorded: Owned[]): Owned[] {
  const lost = new Map(gone.map((dependent) => [dependent.uid, dependent]));
  for (let known = 0; known < lost.size; ) {
    known = lost.size;
    for (const one of recorded) if (one.ownerReferences.every(({ uid }) => lost.has(uid))) lost.set(one.uid, one);
  }
  return [...lost.values()];
}

/** A missing permission for one kind of dependent is no reason to give up on the others. */
function causeOf(error: unknown): string {
  return lacksPermission(error) ? messageOf(error) : refusalOf(error);
}
