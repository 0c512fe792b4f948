import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ifFound } from '../../client/errors.ts';
import { approvalFor, type CrdWrite, writeApproved } from '../../cluster/approved.ts';
import { listCrdNames } from '../../cluster/crd-names.ts';
import { deleteCrd, findExactCrd, requireCrd } from '../../cluster/crds.ts';
import { readDenial } from '../../cluster/denial.ts';
import { findGuard } from '../../cluster/guard.ts';
import { whoAmI } from '../../cluster/identity.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import type { OwnedObjects } from '../../cluster/owned.ts';
import { command } from '../../kube/command.ts';
import type { Crd } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { selectNames } from '../../util/patterns.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { DEFAULT_POLICY, settingsFor } from '../../verdict/policy/policy.ts';
import type { SavedCopy } from '../backup.ts';
import { findCopy, savedCrdNames } from '../copy/find.ts';
import type { BackupManifest } from '../copy/format.ts';
import { type Dependents, tallyDependents } from '../dependents.ts';
import { isKeptByHolds } from '../holds/format.ts';
import { earlierCopy } from './earlier.ts';
import { waitUntilGone } from './gone.ts';
import { collectedBy, type Doomed, findDependents, keptDependents, type Removal, saveAndDetach } from './prepare.ts';

export interface DeleteOptions {
  folder: string;
  /** `held`: those that the server's hold would keep. */
  keep: 'all' | 'held' | 'none';
  skipUnlisted?: boolean;
}

/** One CRD of a `delete`. The plan sets the first fields, and the run adds the others. */
export interface CrdDeletion {
  name: string;
  /** Absent if an earlier run has deleted it, and it has gone. */
  crd?: Crd;
  /** The server's message, if it denies the delete and no approval of this user lifts that. */
  denial?: string[];
  objects?: number;
  /** All that its objects own; the part of that to detach; and what the garbage collector then deletes. */
  dependents?: Dependents;
  detached?: Dependents;
  collected?: Dependents;
  saved?: SavedCopy;
  approval?: string;
  deleted: boolean;
  /** What keeps it Terminating. */
  heldBy?: string;
}

export interface DeletePlan {
  deletions: CrdDeletion[];
  /** Absent if nothing is left to delete, or a delete is denied. */
  work?: { removal: Omit<Removal, 'progress'>; owned: OwnedObjects };
}

const isByDelete = ({ madeBy }: BackupManifest): boolean => madeBy === 'delete';

/** Rehearses every delete, and finds the dependents. It changes nothing. */
export async function planDelete(
  api: Api,
  patterns: string[],
  { folder, keep, skipUnlisted }: DeleteOptions,
  progress: Progress,
): Promise<DeletePlan> {
  const names = await namesToDelete(api, patterns, folder);
  const deletions = await pMap(names, (name) => planOne(api, name, folder), { concurrency: CONCURRENCY });
  const due = deletions.filter(({ deleted }) => !deleted);
  if (due.length === 0 || due.some(({ denial }) => denial)) return { deletions };

  const crds = due.flatMap(({ crd }) => crd ?? []);
  const doomed: Doomed[] = await keeping(api, crds, keep);
  const removal: Removal = { api, doomed, folder, madeBy: 'delete', skipUnlisted, progress };
  const owned = await findDependents(removal);
  const kept = new Map(doomed.map((one) => [one.crd.metadata.name, keptDependents(removal, one, owned)]));
  const [all, collected] = [collectedBy(removal, owned), collectedBy(removal, owned, [...kept.values()].flat())];
  for (const deletion of due) {
    deletion.dependents = tallyDependents(all.get(deletion.name) ?? [], owned.unlisted);
    deletion.detached = tallyDependents(kept.get(deletion.name) ?? []);
    deletion.collected = tallyDependents(collected.get(deletion.name) ?? []);
  }
  return { deletions, work: { removal, owned } };
}

async function keeping(api: Api, crds: Crd[], keep: DeleteOptions['keep']): Promise<Doomed[]> {
  if (keep !== 'held') return crds.map((crd) => ({ crd, keeps: () => keep === 'all' }));
  const [{ policy = DEFAULT_POLICY }, user, custom] = await Promise.all([
    findGuard(api),
    whoAmI(api),
    listCrdNames(api),
  ]);
  const isHeld = (name: string): boolean => {
    const [resource = '', ...group] = name.split('.');
    // A name with a slash is a whole API version that could not be searched.
    return name.includes('/') || isKeptByHolds(group.join('.'), resource, custom.includes(name));
  };
  return crds.map((crd) => {
    const { dependents } = settingsFor(policy, crd.metadata.name, user);
    return { crd, keeps: (resource) => dependents === 'keep' && isHeld(resource) };
  });
}

/** A pattern also matches what an earlier run has deleted, so that the same command can be run again. */
async function namesToDelete(api: Api, patterns: string[], folder: string): Promise<string[]> {
  const known = patterns.filter((pattern) => !pattern.includes('*'));
  if (known.length < patterns.length) {
    known.push(...(await listCrdNames(api)));
    for (const name of await savedCrdNames(folder)) {
      if (!known.includes(name) && (await findCopy(folder, name, isByDelete))) known.push(name);
    }
  }
  return selectNames(patterns, known, 'CRD in the cluster');
}

async function planOne(api: Api, name: string, folder: string): Promise<CrdDeletion> {
  const crd = await findExactCrd(api, name);
  if (!crd || crd.metadata.deletionTimestamp) return resume(api, name, crd, folder);
  try {
    await approvalFor(api, name, deleting(api, crd));
  } catch (error) {
    const denial = readDenial(error)?.lines;
    if (!denial) throw error;
    return { name, crd, denial, deleted: false };
  }
  return { name, crd, objects: (await clusterSource(api).count(crd)).total, deleted: false };
}

/** The delete has been sent already. A new copy would lack what has gone since, and hide the whole one. */
async function resume(api: Api, name: string, crd: Crd | undefined, folder: string): Promise<CrdDeletion> {
  const copy = await (crd ? earlierCopy(crd, folder, isByDelete) : findCopy(folder, name, isByDelete));
  if (!copy) {
    await requireCrd(api, name);
    const rescue = command('crd-keeper', 'rescue', name, '--to', folder);
    throw new Error(`${name} is being deleted already; "${rescue}" takes back what is left of it`);
  }
  const { version, objects, createdAt } = copy.manifest;
  const notes = [`an earlier run saved and deleted it, at ${createdAt}`];
  return { name, crd, saved: { crd: name, path: copy.path, version, objects, notes }, deleted: true };
}

/** An approval sets off the garbage collector's own delete if the CRD's owner is gone, so it may not be found. */
function deleting(api: Api, { metadata: { name, uid } }: Crd): CrdWrite {
  return ({ dryRun }) => ifFound(deleteCrd(api, name, { uid, dryRun }));
}

/** Saves every CRD before it deletes one, because the objects of one may own those of the next. */
export async function carryOutDelete(api: Api, { deletions, work }: DeletePlan, progress: Progress): Promise<void> {
  try {
    const prepared = work ? await saveAndDetach({ ...work.removal, progress }, work.owned) : [];
    for (const [index, { doomed, saved, detached }] of prepared.entries()) {
      progress(`deleting ${saved.crd}`, index, prepared.length);
      const approval = await writeApproved(api, saved.crd, deleting(api, doomed.crd), undefined, { hasOwnCopy: true });
      const deletion = deletions.find(({ name }) => name === saved.crd) as CrdDeletion;
      Object.assign(deletion, { saved, dependents: saved.dependents, detached, approval, deleted: true });
    }
  } catch (error) {
    const restore = command('crd-keeper', 'restore', work?.removal.folder ?? '');
    throw new Error(`${messageOf(error)}. Run this again to go on, or take back what it has done with "${restore}"`, {
      cause: error,
    });
  }
  await pMap(deletions, async (deletion) => {
    deletion.heldBy = deletion.crd && (await waitUntilGone(api, deletion.crd, progress));
  });
}
