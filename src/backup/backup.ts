import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Api } from '../cluster/api.ts';
import { requireCrd } from '../cluster/crds.ts';
import { crdPath } from '../cluster/paths.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { type CopySink, writeCopy } from './write-copy.ts';
import { makeCopyFolder, writeWhole } from './write-folder.ts';

export interface Saved {
  crd: string;
  path: string;
  version: string;
  objects: number;
  notes: string[];
}

/** Adds a copy of each CRD and its objects to `folder`. Earlier copies are never touched. */
export async function backUp(api: Api, names: string[], folder: string, progress: Progress): Promise<Saved[]> {
  const time = new Date();
  const unique = [...new Set(names)];
  for (const name of unique) await requireCrd(api, name);
  const unfinished = new Map<string, string>();
  const saved: Saved[] = [];
  try {
    // All at the start, so that a run which is killed between two CRDs still shows as cut short.
    for (const name of unique) unfinished.set(name, await makeCopyFolder(folder, name, time));
    for (const [name, path] of unfinished) {
      const crd = parseExact<Crd>(await api.text({ path: crdPath(name) }));
      const sink: CopySink = (file, chunks) => writeWhole(join(path, file), chunks);
      const { manifest, notes } = await writeCopy(api, crd, sink, { time, progress });
      saved.push({ crd: name, path, version: manifest.version, objects: manifest.objects, notes });
      unfinished.delete(name);
    }
    return saved;
  } catch (error) {
    for (const path of unfinished.values()) await rm(path, { recursive: true, force: true });
    throw new Error(`cannot back up ${unique.slice(saved.length).join(', ')}: ${messageOf(error)}`);
  }
}
