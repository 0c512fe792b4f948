import { rm } from 'node:fs/promises';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { ApiError } from '../../client/errors.ts';
import { collectionPath } from '../../client/paths.ts';
import { listMetadata } from '../../cluster/objects.ts';
import { listOwned, type Owned, type OwnedObjects } from '../../cluster/owned.ts';
import type { Crd, OwnerReference } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { type Saved, saveCopy } from '../backup.ts';
import { identifyCluster } from '../copy/cluster.ts';
import { openFolder } from '../copy/find.ts';
import type { BackupManifest } from '../copy/format.ts';
import { type Copy, readDependents, readObjects } from '../copy/open.ts';
import { makeCopyFolder } from '../copy/write-folder.ts';
import {
  collectedWith,
  type Dependents,
  dependentName,
  leadsTo,
  mayHideDependents,
  resourceOf,
  tallyDependents,
  unlistedSentences,
} from '../dependents.ts';
import { editReferences, mergeRecords } from '../links.ts';
import { earlierCopy, interruptedRescue } from './earlier.ts';

/** A CRD that is about to go, or some of its objects. */
export interface Doomed {
  crd: Crd;
  /** If set, the CRD stays, and only the objects with these uids go. */
  uids?: Set<string | undefined>;
  /** Whether dependents of this resource, such as `secrets`, are to stay. */
  keeps(resource: string): boolean;
}

/** What a delete and a release share: what is about to go, and where to save it. */
export interface Removal {
  api: Api;
  doomed: Doomed[];
  folder: string;
  madeBy: NonNullable<BackupManifest['madeBy']>;
  /** Go on although some resources could not be searched for dependents. */
  skipUnlisted?: boolean;
  progress: Progress;
}

export interface Prepared {
  doomed: Doomed;
  saved: Saved;
  copy: Copy;
  /** The dependents that this run, or an interrupted one, took the owner references from. */
  detached: Dependents;
}

/** Each round saves what was created during the one before. */
const ROUNDS = 3;

export function goesWith({ uids }: Doomed, uid?: string): boolean {
  return uids?.has(uid) ?? true;
}

function namesDoomed(doomed: Doomed, reference: OwnerReference, dependent: Owned): boolean {
  return leadsTo(doomed.crd, reference, dependent) && goesWith(doomed, reference.uid);
}

/** Those of `objects` that name something of `doomed` as an owner, and do not go in this removal themselves. */
function survivorsOf({ doomed: all }: Removal, doomed: Doomed, objects: Owned[]): Owned[] {
  return objects.filter(
    (object) =>
      object.ownerReferences.some((reference) => namesDoomed(doomed, reference, object)) &&
      !all.some((one) => one.crd.metadata.name === resourceOf(object) && goesWith(one, object.uid)),
  );
}

/** The dependents that are detached in order to stay. What they own in their turn stays with them. */
export function keptDependents(removal: Removal, doomed: Doomed, { objects }: OwnedObjects): Owned[] {
  return survivorsOf(removal, doomed, objects).filter((dependent) => doomed.keeps(resourceOf(dependent)));
}

/** For each CRD that goes, what the garbage collector would delete: as things are, or once `detached` are detached. */
export function collectedBy(removal: Removal, owned: OwnedObjects, detached: Owned[] = []): Map<string, Owned[]> {
  const crds = removal.doomed.flatMap(({ crd, uids }) => (uids ? [] : [crd]));
  const staying = new Set(detached);
  return collectedWith({ ...owned, objects: owned.objects.filter((object) => !staying.has(object)) }, crds);
}

/** Finds the dependents, and throws if some that are to be kept cannot be. It changes nothing. */
export async function findDependents(removal: Removal): Promise<OwnedObjects> {
  const owned = await listSearchable(removal);
  await detach(removal, owned, { dryRun: true });
  return owned;
}

/** Saves copies that record the dependents, and only then detaches them, so that no link is ever lost. */
export async function saveAndDetach(removal: Removal, found: OwnedObjects): Promise<Prepared[]> {
  const allKept = (owned: OwnedObjects): Owned[] =>
    removal.doomed.flatMap((one) => keptDependents(removal, one, owned));
  let owned = found;
  for (let round = 1; round <= ROUNDS; round++) {
    const prepared = await saveAll(removal, owned);
    await detach(removal, owned);
    const detached = new Set(allKept(owned).map(({ uid }) => uid));
    owned = await listSearchable(removal);
    const remaining = allKept(owned);
    const adopted = remaining.find(({ uid }) => detached.has(uid));
    if (adopted) throw new Error(`a controller has put back the owner reference of ${dependentName(adopted)}: stop it`);
    const whole = await pMap(prepared, (one) => holdsEveryObject(removal.api, one), { concurrency: CONCURRENCY });
    if (remaining.length === 0 && !whole.includes(false)) return prepared;
  }
  throw new Error('objects or dependents keep being created: stop whatever creates them');
}

async function listSearchable({ api, doomed, skipUnlisted, progress }: Removal): Promise<OwnedObjects> {
  const owned = await listOwned(api, progress);
  const kept = owned.unlisted.filter(({ resource }) => doomed.some(({ keeps }) => keeps(resource)));
  const crds = doomed.map(({ crd }) => crd);
  const blocking = skipUnlisted ? [] : await mayHideDependents(api, kept, crds);
  if (blocking.length === 0) return owned;
  throw new Error(`${unlistedSentences(blocking).join('; ')} (--skip-unlisted goes ahead, and gives up any there)`);
}

async function saveAll(removal: Removal, owned: OwnedObjects): Promise<Prepared[]> {
  const { api, folder, madeBy, progress } = removal;
  const options = { time: new Date(), cluster: await identifyCluster(api), progress, madeBy };
  const collected = collectedBy(removal, owned);
  const save = async (doomed: Doomed): Promise<Prepared> => {
    const { crd } = doomed;
    const taken = collected.get(crd.metadata.name) ?? [];
    // What an interrupted run has detached can no longer be found by its owner references.
    const linked = await earlierCopy(crd, folder, ({ dependents }) => dependents?.detached === true);
    const carried = survivorsOf(removal, doomed, [...(linked ? await readDependents(linked) : []), ...owned.detached]);
    const detached = mergeRecords([...carried, ...keptDependents(removal, doomed, owned)]);
    const objects = mergeRecords([...carried, ...survivorsOf(removal, doomed, owned.objects), ...taken]);
    const dependents = { objects, detached: detached.length > 0 };
    const earlier = madeBy === 'rescue' ? await copyToCarryOver(crd, folder) : undefined;

    const path = await makeCopyFolder(folder, crd.metadata.name, options.time);
    try {
      const saved = await saveCopy(api, crd, path, { ...options, dependents, earlier });
      return {
        doomed,
        saved: { ...saved, dependents: tallyDependents(taken, owned.unlisted) },
        copy: await openFolder(path),
        detached: tallyDependents(detached),
      };
    } catch (error) {
      await rm(path, { recursive: true, force: true });
      throw new Error(`cannot back up ${crd.metadata.name}: ${messageOf(error)}`);
    }
  };
  return pMap(removal.doomed, save, { concurrency: 1 });
}

/** A rescue also takes back the objects that an interrupted one released, or that went when `delete` had saved them. */
function copyToCarryOver(crd: Crd, folder: string): Promise<Copy | undefined> {
  if (!crd.metadata.deletionTimestamp) return interruptedRescue(crd, folder);
  return earlierCopy(crd, folder, ({ madeBy }) => madeBy !== undefined);
}

async function detach(removal: Removal, owned: OwnedObjects, { dryRun = false } = {}): Promise<void> {
  const { api, madeBy, progress } = removal;
  const collected = new Set([...collectedBy(removal, owned).values()].flat());
  for (const doomed of removal.doomed) {
    const dependents = keptDependents(removal, doomed, owned);
    let done = 0;
    const detachOne = async (dependent: Owned): Promise<void> => {
      const edit = (present: OwnerReference[]): OwnerReference[] =>
        present.filter((reference) => !namesDoomed(doomed, reference, dependent));
      // A delete is meant to last, so a dependent with an owner that lives on is that owner's from now on.
      const othersOnly = madeBy === 'delete' && !collected.has(dependent);
      try {
        await editReferences(api, dependent, edit, { dryRun, othersOnly });
      } catch (error) {
        if (!(error instanceof ApiError)) throw error;
        throw new Error(`cannot detach ${dependentName(dependent)}: ${error.message}`);
      }
      progress(dryRun ? 'checking dependents' : 'detaching dependents', ++done, dependents.length);
    };
    await pMap(dependents, detachOne, { concurrency: CONCURRENCY });
  }
}

async function holdsEveryObject(api: Api, { doomed, copy }: Prepared): Promise<boolean> {
  const saved = new Set<string | undefined>();
  for await (const page of readObjects(copy, JSON.parse)) for (const { metadata } of page) saved.add(metadata.uid);
  const live = await listMetadata(api, collectionPath(doomed.crd, copy.manifest.version), ({ uid }) => uid);
  return live.every((uid) => saved.has(uid) || !goesWith(doomed, uid));
}
