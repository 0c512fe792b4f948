/**
 * A restored owner has a new uid, and the garbage collector deletes whatever still names the old one as soon as it can
 * look that owner up. So such references are removed before the CRD returns, and written anew once the owners are back.
 */
import pMap from 'p-map';
import { findCrd } from '../../cluster/crds.ts';
import { type Failure, lacksPermission, refusalOf } from '../../cluster/failures.ts';
import type { Owned } from '../../cluster/owned.ts';
import type { OwnerFinder } from '../../cluster/owners.ts';
import { objectName } from '../../kube/crd.ts';
import type { OwnerReference } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { readDependents } from '../copy/open.ts';
import { dependentName, leadsTo, resourceOf } from '../dependents.ts';
import { editReferences, type LinkOutcome, mergeRecords, withoutOwners, withReferences } from '../links.ts';
import { reportLost } from './lost.ts';
import { finderFor, ownerName } from './owners.ts';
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
  const find = finderFor(api, [task]);
  const isDead = async (reference: OwnerReference, dependent: Owned): Promise<boolean> => {
    const owner = live ? await find(reference, dependent.namespace) : 'absent';
    return owner === 'absent' || (owner !== 'unknown' && owner.uid !== reference.uid);
  };
  const shield = async (dependent: Owned): Promise<Owned[]> => {
    const dead: OwnerReference[] = [];
    for (const reference of linksOf(task, dependent)) {
      if (await isDead(reference, dependent)) dead.push(reference);
    }
    if (dead.length === 0) return [];
    // If this is refused, the relinking is still tried, and reports its own refusal.
    await editReferences(api, dependent, (present) => withoutOwners(present, dead), task).catch(causeOf);
    return [dependent];
  };
  return (await pMap(owned, shield, { concurrency: CONCURRENCY })).flat();
}

/** Points the dependents that the copies record, and those in `detached`, at the owners that the cluster now has. */
export async function relinkDependents(task: RestoreTask, detached: Owned[], others: RestoreTask[]): Promise<void> {
  const { api, sources, result } = task;
  const find = finderFor(api, [task]);
  const recorded: Owned[] = [];
  const detachedUids = new Set(detached.map(({ uid }) => uid));
  for (const { copy } of sources.toReversed()) {
    for (const dependent of await readDependents(copy)) {
      recorded.push(dependent);
      if (copy.manifest.dependents?.detached) detachedUids.add(dependent.uid);
    }
  }
  // The objects of this restore get their saved references with the rest of their metadata.
  const isRestored = (dependent: Owned): boolean =>
    others.some((other) => other.result.crd === resourceOf(dependent) && other.wanted.has(objectName(dependent)));
  const records = [...recorded.filter((one) => !isRestored(one)), ...detached];
  const dependents = mergeRecords(records.filter((one) => linksOf(task, one).length > 0));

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
  const awaited = dryRun && missing.length > 0;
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
    const owner = await find(reference, dependent.namespace);
    if (typeof owner === 'string' || owner.terminating) missing.push(reference);
    // An owner that never went away has nothing to repair, unless the dependent was detached for a delete.
    else if (owner.uid !== reference.uid || wasDetached) {
      wanted.push({ ...reference, uid: owner.uid });
    }
  }
  return { wanted, missing };
}

/** The dependent's references to the task's CRD, and to those of its objects that are to come back. */
export function linksOf({ savedCrd, wanted }: RestoreTask, dependent: Owned): OwnerReference[] {
  const namespace = savedCrd.spec.scope === 'Namespaced' ? dependent.namespace : undefined;
  return dependent.ownerReferences.filter(
    (reference) =>
      leadsTo(savedCrd, reference, dependent) &&
      (reference.uid === savedCrd.metadata.uid || wanted.has(objectName({ namespace, name: reference.name }))),
  );
}

/** A missing permission for one kind of dependent is no reason to give up on the others. */
function causeOf(error: unknown): string {
  return lacksPermission(error) ? messageOf(error) : refusalOf(error);
}
