/** The losses that `restore` takes back: the newest copy of each CRD in a folder. */
import { basename, dirname } from 'node:path';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { command } from '../../kube/command.ts';
import { objectName, servedVersions } from '../../kube/crd.ts';
import type { KubeObject } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { describeCluster, identifyCluster, isFromElsewhere } from '../copy/cluster.ts';
import { type NewestCopy, newestCopies, openFolder } from '../copy/find.ts';
import { type Copy, readObjects } from '../copy/open.ts';
import { indexObjects, type Loss, type LossSource, type ObjectFilter, sourceOf } from '../loss.ts';
import { narrowTo, type ObjectSelection } from './selection.ts';

export interface BackupChoice extends ObjectSelection {
  /** Take the newest copy even if it seems to have been made after the loss. */
  newest?: boolean;
  /** Take copies of another cluster. */
  otherCluster?: boolean;
  overwrite?: boolean;
}

/** By `objectName`, the uid of each object in the cluster. */
type LiveUids = Map<string, string | undefined>;

interface Backup extends NewestCopy {
  /** The copies that releases of Terminating objects have saved since `copy`, newest first. */
  released: Copy[];
  /** Why a copy behind those cannot be used. */
  gap?: string;
}

export interface Backups {
  found: Backup[];
  /** The CRDs whose newest copy is damaged. */
  damaged: Loss[];
  /** The folder that `backup` was given, if the copies still lie as it left them. */
  root?: string;
}

export async function openBackups(folders: string[]): Promise<Backups> {
  const backups: Backups = { found: [], damaged: [] };
  for (const folder of folders) {
    const { found, unusable } = await newestCopies(folder);
    if (found.length === 0) throw new Error(unusable[0]?.cause ?? `${folder} holds no backup`);
    for (const newest of found) backups.found.push(await behindReleases(newest));
    backups.damaged.push(...unusable.map(({ crd, cause }) => ({ crd, sources: [], gaps: [cause] })));
  }
  const names = backups.found.map(({ copy }) => copy.manifest.crd);
  const twice = names.find((name, index) => names.indexOf(name) !== index);
  if (twice) throw new Error(`two of these folders hold a copy of ${twice}: restore one after the other`);
  const parent = dirname(backups.found[0]?.copy.path ?? '');
  return { ...backups, root: basename(parent) === names[0] ? dirname(parent) : undefined };
}

/** A release saves its copy in the folder that is being restored. That copy lacks what was gone, so it hides no backup. */
async function behindReleases(newest: NewestCopy): Promise<Backup> {
  let backup: Backup = { ...newest, released: [] };
  for (const path of newest.earlier) {
    if (backup.copy.manifest.madeBy !== 'rescue') break;
    try {
      const copy = await openFolder(path);
      copy.notes.push(`${path} is used too, since the newer copy was saved only to release what was Terminating`);
      backup = { copy, earlier: backup.earlier.slice(1), released: [...backup.released, backup.copy] };
    } catch (error) {
      return { ...backup, gap: `${messageOf(error)} (to do without it, name the folder ${newest.copy.path})` };
    }
  }
  return backup;
}

/** A release has the later state of an object, which only --overwrite gives up. */
async function sourcesOf(api: Api, { copy, released }: Backup, { overwrite }: BackupChoice): Promise<LossSource[]> {
  const backup = await sourceOf(copy);
  if (released.length === 0) return [backup];
  const live = await liveUids(api, copy.manifest.crd);
  const hasGone: ObjectFilter = (metadata) => live.get(objectName(metadata)) !== metadata.uid;
  const later = await pMap(released, (one) => sourceOf(one, hasGone));
  return overwrite ? [backup, ...later] : [...later, backup];
}

export async function lossesInBackups(api: Api, { found, damaged }: Backups, choice: BackupChoice): Promise<Loss[]> {
  if (!choice.otherCluster) await requireThisCluster(api, found);
  const hiding = choice.newest ? new Map<Copy, string>() : await findHiddenLosses(api, found, choice);
  const losses: Loss[] = [];
  for (const backup of found) {
    const { crd } = backup.copy.manifest;
    const doubt = hiding.get(backup.copy);
    const gap = doubt ?? backup.gap;
    losses.push({ crd, sources: doubt ? [] : await sourcesOf(api, backup, choice), gaps: gap ? [gap] : [] });
  }
  if (hiding.size === found.length) throw new Error([...hiding.values()].join('; '));
  return [...(await narrowTo(losses, choice, 'the backup')), ...damaged];
}

async function requireThisCluster(api: Api, found: NewestCopy[]): Promise<void> {
  const here = await identifyCluster(api);
  const { path, manifest } = found.find(({ copy }) => isFromElsewhere(copy.manifest, here))?.copy ?? {};
  if (!manifest?.cluster) return;
  throw new Error(
    `${path} is from another cluster: it was made in ${describeCluster(manifest.cluster)}, and this is ${describeCluster(here)}. ` +
      'Choose that one with --context, or pass --other-cluster to restore it here',
  );
}

/**
 * A backup that ran again after the loss hides the copy that has the objects. But objects are also deleted on purpose
 * between two backups, so a copy is doubted only if it is empty, or if the whole folder holds nothing that was lost.
 */
async function findHiddenLosses(api: Api, found: Backup[], { overwrite }: BackupChoice): Promise<Map<Copy, string>> {
  const hiding = new Map<Copy, string>();
  if (found.every(({ earlier }) => earlier.length === 0)) return hiding;
  let holdsALoss = Boolean(overwrite);
  for (const { copy, released } of found) holdsALoss ||= released.length > 0 || (await holdsWhatWasLost(api, copy));
  for (const { copy, earlier, released } of found) {
    if (earlier.length === 0 || released.length > 0 || (holdsALoss && copy.manifest.objects > 0)) continue;
    const fuller = await firstWithMore(copy, earlier, await liveUids(api, copy.manifest.crd));
    if (!fuller) continue;
    const restore = command('crd-keeper', 'restore', fuller.path);
    hiding.set(
      copy,
      `the newest copy, ${copy.path}, seems to have been made after the loss. The one of ${fuller.manifest.createdAt} has ` +
        `more: run "${restore}", or pass --newest if those objects were deleted on purpose`,
    );
  }
  return hiding;
}

/** `delete` may have detached dependents, and then been given up. */
async function holdsWhatWasLost(api: Api, copy: Copy): Promise<boolean> {
  if (copy.manifest.dependents?.detached) return true;
  const live = await liveUids(api, copy.manifest.crd);
  return [...(await indexObjects([await sourceOf(copy)]))].some(([name, { uid }]) => live.get(name) !== uid);
}

/** The newest of `earlier` with an object that the cluster lacks, or that was created again and has lost its status. */
async function firstWithMore(newest: Copy, earlier: string[], live: LiveUids): Promise<Copy | undefined> {
  const withoutStatus = new Map<string, string | undefined>();
  const names = new Set(live.keys());
  for await (const page of readObjects(newest, JSON.parse)) {
    for (const { metadata, status } of page) {
      names.add(objectName(metadata));
      if (status === undefined) withoutStatus.set(objectName(metadata), metadata.uid);
    }
  }
  const isMore = ({ metadata, status }: KubeObject): boolean => {
    const laterUid = withoutStatus.get(objectName(metadata)) ?? metadata.uid;
    return !names.has(objectName(metadata)) || (laterUid !== metadata.uid && status !== undefined);
  };
  for (const path of earlier) {
    // A damaged copy could not be restored anyway.
    const copy = await openFolder(path).catch(() => undefined);
    for await (const page of copy ? readObjects(copy, JSON.parse) : []) if (page.some(isMore)) return copy;
  }
  return undefined;
}

async function liveUids(api: Api, name: string): Promise<LiveUids> {
  const uids: LiveUids = new Map();
  const crd = await findCrd(api, name);
  if (!crd || crd.metadata.deletionTimestamp || servedVersions(crd).length === 0) return uids;
  for await (const { objects } of clusterSource(api).pages(crd, { metadataOnly: true })) {
    for (const { metadata } of objects) if (!metadata.deletionTimestamp) uids.set(objectName(metadata), metadata.uid);
  }
  return uids;
}
