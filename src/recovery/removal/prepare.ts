import { rm } from 'node:fs/promises';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ApiError } from '../../client/errors.ts';
import { collectionPath } from '../../client/paths.ts';
import { listMetadata } from '../../cluster/objects.ts';
import { listOwned, type Owned, type OwnedObjects } from '../../cluster/owned.ts';
import { command } from '../../kube/text.ts';
import type { Crd, OwnerReference } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { dependentsToRecord, type Saved, saveCopy } from '../backup.ts';
import { findCopy, openFolder } from '../copy/find.ts';
import type { BackupManifest } from '../copy/format.ts';
import { type Copy, readCrd, readDependents } from '../copy/open.ts';
import { makeCopyFolder } from '../copy/write-folder.ts';
import {
  collectedWith,
  type Dependents,
  dependentName,
  directDependents,
  leadsTo,
  tallyDependents,
  unlistedSentences,
} from '../dependents.ts';
import { editReferences, mergeRecords } from '../links.ts';
import { selectObjects } from '../restore/restore.ts';

/** What `delete` and `rescue` share: a CRD that is about to go, and where to save it. */
export interface Removal {
  api: Api;
  crd: Crd;
  folder: string;
  madeBy: NonNullable<BackupManifest['madeBy']>;
  keepDependents: boolean;
  /** Go on although some resources could not be searched for dependents. */
  skipUnlisted?: boolean;
}

export interface Prepared {
  saved: Saved;
  copy: Copy;
  /** The dependents that this run, or an interrupted one, took the owner references from. */
  detached: Dependents;
}

/** Each round saves what was created during the one before. */
const ROUNDS = 3;

/** Finds the dependents, and throws if they are to be kept and cannot all be. It changes nothing. */
export async function surveyDependents(removal: Removal, progress: Progress): Promise<OwnedObjects> {
  const owned = await listSearchable(removal, progress);
  if (removal.keepDependents) await detach(removal, owned, { dryRun: true, progress });
  return owned;
}

export function dependentsOf(crd: Crd, owned: OwnedObjects): Dependents {
  return tallyDependents(collectedWith(owned, [crd]).get(crd.metadata.name) ?? [], owned.unlisted);
}

/** Saves a copy that records the dependents, and only then detaches them, so that no link is ever lost. */
export async function saveAndDetach(removal: Removal, surveyed: OwnedObjects, progress: Progress): Promise<Prepared> {
  const { api, crd, keepDependents } = removal;
  let owned = surveyed;
  for (let round = 1; ; round++) {
    const prepared = await save(removal, owned, progress);
    try {
      if (keepDependents) {
        await detach(removal, owned, { progress });
        owned = await listAfterDetaching(removal, owned, progress);
      }
      const newDependents = keepDependents && directDependents(owned.objects, crd).length > 0;
      if (!newDependents && (await holdsEveryObject(api, crd, prepared.copy))) return prepared;
      if (round === ROUNDS) throw new Error('objects or dependents keep being created: stop whatever creates them');
    } catch (error) {
      throw keepDependents ? withWayBack(error, prepared.copy) : error;
    }
  }
}

/** For an error that leaves dependents detached. */
export function withWayBack(error: unknown, { path, manifest }: Copy): Error {
  const again = `${messageOf(error)}. Run this again to go on`;
  if (manifest.madeBy === 'rescue' || !manifest.dependents?.detached) return new Error(again, { cause: error });
  const restore = command('crd-keeper', 'restore', path);
  return new Error(`${again}, or link the detached dependents again with "${restore}"`, { cause: error });
}

/** The newest copy in the folder that passes `test`, if it is of this very CRD and not of an earlier one of its name. */
export async function earlierCopy(
  { crd, folder }: Pick<Removal, 'crd' | 'folder'>,
  test: (manifest: BackupManifest) => boolean,
): Promise<Copy | undefined> {
  const copy = await findCopy(folder, crd.metadata.name, test);
  return copy && (await readCrd(copy, JSON.parse)).metadata.uid === crd.metadata.uid ? copy : undefined;
}

async function listSearchable(
  { api, keepDependents, skipUnlisted }: Removal,
  progress: Progress,
): Promise<OwnedObjects> {
  const owned = await listOwned(api, progress);
  const blocking = owned.unlisted.filter(({ reason }) => reason !== 'unavailable');
  if (!keepDependents || skipUnlisted || blocking.length === 0) return owned;
  throw new Error(`${unlistedSentences(blocking).join('; ')} (--skip-unlisted goes ahead, and gives up any there)`);
}

async function listAfterDetaching(removal: Removal, before: OwnedObjects, progress: Progress): Promise<OwnedObjects> {
  const owned = await listSearchable(removal, progress);
  const detached = new Set(directDependents(before.objects, removal.crd).map(({ uid }) => uid));
  const adopted = directDependents(owned.objects, removal.crd).find(({ uid }) => detached.has(uid));
  if (adopted) throw new Error(`a controller has put back the owner reference of ${dependentName(adopted)}: stop it`);
  return owned;
}

async function save(removal: Removal, owned: OwnedObjects, progress: Progress): Promise<Prepared> {
  const { api, crd, folder, madeBy, keepDependents } = removal;
  const collected = collectedWith(owned, [crd]).get(crd.metadata.name) ?? [];
  // What an interrupted run has detached or released can no longer be found in the cluster.
  const linked = await earlierCopy(removal, ({ dependents }) => dependents?.detached === true);
  // A rescue also takes back the objects that went as soon as `delete` had saved them.
  const earlier = madeBy === 'rescue' ? await earlierCopy(removal, (manifest) => 'madeBy' in manifest) : undefined;
  const carried = [...(linked ? await readDependents(linked) : []), ...directDependents(owned.detached, crd)];
  const objects = mergeRecords([...carried, ...dependentsToRecord(owned, crd, collected)]);
  const dependents = { objects, detached: keepDependents || carried.length > 0 };

  const time = new Date();
  const path = await makeCopyFolder(folder, crd.metadata.name, time);
  try {
    const saved = await saveCopy(api, crd, path, { time, progress, madeBy, dependents, earlier });
    return {
      saved: { ...saved, dependents: tallyDependents(collected, owned.unlisted) },
      copy: await openFolder(path),
      detached: tallyDependents(directDependents(keepDependents ? objects : carried, crd)),
    };
  } catch (error) {
    await rm(path, { recursive: true, force: true });
    throw new Error(`cannot back up ${crd.metadata.name}: ${messageOf(error)}`);
  }
}

/** What the direct dependents own in their turn stays with them. */
async function detach(
  { api, crd }: Removal,
  owned: OwnedObjects,
  { dryRun, progress }: { dryRun?: boolean; progress: Progress },
): Promise<void> {
  const dependents = directDependents(owned.objects, crd);
  let done = 0;
  const detachOne = async (dependent: Owned): Promise<void> => {
    const edit = (present: OwnerReference[]): OwnerReference[] =>
      present.filter((reference) => !leadsTo(crd, reference, dependent));
    try {
      await editReferences(api, dependent, edit, { dryRun });
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      throw new Error(`cannot detach ${dependentName(dependent)}: ${error.message}`);
    }
    progress(dryRun ? 'checking dependents' : 'detaching dependents', ++done, dependents.length);
  };
  await pMap(dependents, detachOne, { concurrency: CONCURRENCY });
}

async function holdsEveryObject(api: Api, crd: Crd, copy: Copy): Promise<boolean> {
  const saved = new Set((await selectObjects(copy, {})).values());
  const live = await listMetadata(api, collectionPath(crd, copy.manifest.version), ({ uid }) => uid);
  return live.every((uid) => saved.has(uid));
}
