import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Api } from '../client/api.ts';
import { findCrd, findExactCrd, requireCrd } from '../cluster/crds.ts';
import { listOwned } from '../cluster/owned.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { identifyCluster } from './copy/cluster.ts';
import { type CopyOptions, type CopySink, writeCopy } from './copy/write.ts';
import { makeCopyFolder, writeWhole } from './copy/write-folder.ts';
import { collectedWith, type Dependents, directDependents, tallyDependents } from './dependents.ts';

export interface SavedCopy {
  crd: string;
  path: string;
  version: string;
  objects: number;
  notes: string[];
}

export interface Saved extends SavedCopy {
  /** What a delete would take besides, and the copy does not hold. */
  dependents: Dependents;
}

export interface BackupRun {
  saved: Saved[];
  failures: { crd: string; cause: string }[];
}

/** Adds a copy of each CRD and its objects to `folder`. Earlier copies are never touched. */
export async function backUp(api: Api, names: string[], folder: string, progress: Progress): Promise<Saved[]> {
  const unique = [...new Set(names)];
  for (const name of unique) await requireCrd(api, name);
  const { saved, failures } = await backUpEach(api, unique, folder, progress);
  if (failures.length === 0) return saved;
  throw new Error(failures.map(({ crd, cause }) => `cannot back up ${crd}: ${cause}`).join('; '));
}

/** Like `backUp`, but a CRD that cannot be saved is only listed. */
export async function backUpEach(api: Api, names: string[], folder: string, progress: Progress): Promise<BackupRun> {
  const time = new Date();
  const crds: Crd[] = [];
  for (const name of names) {
    const crd = await findCrd(api, name);
    // Only names are needed to find dependents, and the schemas of a whole cluster would fill the memory.
    if (crd) crds.push({ ...crd, spec: { ...crd.spec, versions: [] } });
  }
  const cluster = await identifyCluster(api);
  const owned = await listOwned(api, progress);
  const collected = collectedWith(owned, crds);
  // All at the start, so that a run which is killed between two CRDs still shows as cut short.
  const paths = new Map<string, string>();
  for (const name of names) paths.set(name, await makeCopyFolder(folder, name, time));

  const run: BackupRun = { saved: [], failures: [] };
  for (const [name, path] of paths) {
    const taken = collected.get(name) ?? [];
    try {
      const crd = await findExactCrd(api, name);
      if (!crd) throw new Error('it was deleted meanwhile');
      // Those that a restore may have to link again, and those that it may have to report as gone.
      const dependents = {
        objects: [...new Set([...directDependents(owned.objects, crd), ...taken])],
        detached: false,
      };
      const saved = await saveCopy(api, crd, path, { time, cluster, progress, dependents });
      run.saved.push({ ...saved, dependents: tallyDependents(taken, owned.unlisted) });
    } catch (error) {
      await rm(path, { recursive: true, force: true });
      run.failures.push({ crd: name, cause: messageOf(error) });
    }
  }
  return run;
}

/** Fills the empty folder of a new copy. */
export async function saveCopy(api: Api, crd: Crd, path: string, options: CopyOptions): Promise<SavedCopy> {
  const sink: CopySink = (file, chunks) => writeWhole(join(path, file), chunks);
  const { manifest, notes } = await writeCopy(api, crd, sink, options);
  return { crd: manifest.crd, path, version: manifest.version, objects: manifest.objects, notes };
}
