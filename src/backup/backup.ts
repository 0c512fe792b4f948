import { mkdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Api } from '../cluster/api.ts';
import { requireCrd } from '../cluster/crds.ts';
import { hasCode } from '../cluster/errors.ts';
import { listPages } from '../cluster/list.ts';
import { collectionPath, crdPath } from '../cluster/paths.ts';
import { hiddenVersions, mayLoseFields, richerVersions } from '../impact/stored-fields.ts';
import { readableVersions, storageVersion, usesConversionWebhook } from '../kube/crd.ts';
import { parseExact, stringifyExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { CRD_FILE, copyName, FORMAT, MANIFEST_FILE, type Manifest, OBJECTS_FILE } from './format.ts';
import { writeWhole } from './write-file.ts';

export interface Saved {
  crd: string;
  path: string;
  version: string;
  objects: number;
  notes: string[];
}

interface Job {
  api: Api;
  crd: Crd;
  path: string;
  progress: Progress;
}

type Snapshot = Pick<Manifest, 'version' | 'resourceVersion' | 'objects'> & { sha256: string };

/** Adds a copy of each CRD and its objects to `folder`. Earlier copies are never touched. */
export async function backUp(api: Api, names: string[], folder: string, progress: Progress): Promise<Saved[]> {
  const time = new Date();
  const unique = [...new Set(names)];
  for (const name of unique) await requireCrd(api, name);
  const unfinished = new Map<string, string>();
  const saved: Saved[] = [];
  try {
    // All at the start, so that a run which is killed between two CRDs still shows as cut short.
    for (const name of unique) {
      const path = join(folder, name, copyName(time));
      await mkdir(join(folder, name), { recursive: true, mode: 0o700 });
      await mkdir(path, { mode: 0o700 });
      unfinished.set(name, path);
    }
    for (const [name, path] of unfinished) {
      const crd = parseExact<Crd>(await api.text({ path: crdPath(name) }));
      saved.push(await writeCopy({ api, crd, path, progress }, time));
      unfinished.delete(name);
    }
    return saved;
  } catch (error) {
    for (const path of unfinished.values()) await rm(path, { recursive: true, force: true });
    throw new Error(`cannot back up ${unique.slice(saved.length).join(', ')}: ${messageOf(error)}`);
  }
}

async function writeCopy(job: Job, time: Date): Promise<Saved> {
  const { api, crd, path } = job;
  const { name, uid, generation } = crd.metadata;
  const { sha256: objectsHash, ...snapshot } = await writeAtBestVersion(job);
  const sha256: Manifest['sha256'] = { [OBJECTS_FILE]: objectsHash };
  const notes: string[] = [];
  if (mayLoseFields(crd, storageVersion(crd), snapshot.version)) {
    notes.push(`the storage version is not served, so fields that ${snapshot.version} lacks are not in this copy`);
  }
  for (const hidden of hiddenVersions(crd, snapshot.version).filter((other) => other !== storageVersion(crd))) {
    notes.push(
      `objects may be stored at ${hidden}, which is not served, so fields that only it has are not in this copy`,
    );
  }
  for (const version of richerVersions(crd, snapshot.version)) {
    const file = `objects.${version}.jsonl`;
    sha256[file] = (await writeObjects(job, version, file)).sha256;
    notes.push(`objects may be stored at ${version}, which has another schema, so ${file} holds them as read there`);
  }
  const { metadata } = await requireCrd(api, name);
  if (metadata.uid !== uid || metadata.generation !== generation)
    throw new Error('the CRD changed meanwhile; try again');

  sha256[CRD_FILE] = await writeWhole(join(path, CRD_FILE), [`${stringifyExact(crd)}\n`]);
  const manifest: Manifest = { ...FORMAT, crd: name, createdAt: time.toISOString(), ...snapshot, sha256 };
  await writeWhole(join(path, MANIFEST_FILE), [`${JSON.stringify(manifest, null, 2)}\n`]);
  return { crd: name, path, version: snapshot.version, objects: snapshot.objects, notes };
}

/** While a conversion webhook is down, only the version at which the objects are stored can be read. */
async function writeAtBestVersion(job: Job): Promise<Snapshot> {
  let failure: unknown;
  for (const version of readableVersions(job.crd)) {
    try {
      return await writeObjects(job, version, OBJECTS_FILE);
    } catch (error) {
      // With no webhook the failure is not the version's, and another version may lack fields.
      if (!usesConversionWebhook(job.crd) || !hasCode(error, 500, 504)) throw error;
      failure ??= error;
    }
  }
  throw failure ?? new Error('no version is served, so its objects cannot be read; set served: true on one');
}

async function writeObjects({ api, crd, path, progress }: Job, version: string, file: string): Promise<Snapshot> {
  let objects = 0;
  let resourceVersion: string | undefined;
  async function* lines(): AsyncGenerator<string> {
    const pages = listPages<KubeObject>(api, collectionPath(crd, version), { snapshot: true, parse: parseExact });
    for await (const page of pages) {
      objects += page.objects.length;
      resourceVersion ??= page.resourceVersion;
      progress(`backing up ${crd.metadata.name}`, objects, objects + (page.remaining ?? 0));
      yield page.objects.map((object) => `${stringifyExact(object)}\n`).join('');
    }
  }
  const sha256 = await writeWhole(join(path, file), lines());
  return { version, resourceVersion, objects, sha256 };
}
