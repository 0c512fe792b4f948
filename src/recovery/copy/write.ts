import { createHash } from 'node:crypto';
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { type ListOptions, listPages } from '../../client/list.ts';
import type { ByteBudget } from '../../client/list-parts.ts';
import { collectionPath } from '../../client/paths.ts';
import { findCrd } from '../../cluster/crds.ts';
import type { Owned } from '../../cluster/owned.ts';
import { hiddenVersions, mayLoseFields, richerVersions } from '../../impact/stored-fields.ts';
import { objectName, readableVersions, storageVersion, usesConversionWebhook } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';
import {
  type BackupManifest,
  CRD_FILE,
  DEPENDENTS_FILE,
  FORMAT,
  LOOSENED_ANNOTATION,
  MANIFEST_FILE,
  OBJECTS_FILE,
} from './format.ts';
import { type Copy, readObjects } from './open.ts';

export type Chunks = AsyncIterable<string> | Iterable<string>;

/**
 * Stores one file of a copy, and rejects if `chunks` throws. Files come one after another, with MANIFEST last.
 * A file that failed may be written again from its start.
 */
export type CopySink = (file: string, chunks: Chunks) => Promise<void>;

export interface CopyOptions {
  time: Date;
  /** Whether an object, as read at this version, belongs in the copy. By default all do. */
  keep?(object: KubeObject, version: string): boolean;
  signal?: AbortSignal;
  /** Shared with other copies, to bound the pages that they hold between them. */
  budget?: ByteBudget;
  progress?: Progress;
  cluster?: BackupManifest['cluster'];
  madeBy?: BackupManifest['madeBy'];
  dependents?: { objects: Owned[]; detached: boolean };
  /** Objects of this copy that the cluster no longer has are carried over into the new one. */
  earlier?: Copy;
}

export interface WrittenCopy {
  manifest: BackupManifest;
  /** What the copy may lack. */
  notes: string[];
}

interface Copying extends CopyOptions {
  api: Api;
  crd: Crd;
  sink: CopySink;
}

type ObjectsFile = Pick<BackupManifest, 'version' | 'resourceVersion' | 'objects'> & { sha256: string };

/** Writes the files of one copy of `crd` and its objects. */
export async function writeCopy(api: Api, crd: Crd, sink: CopySink, options: CopyOptions): Promise<WrittenCopy> {
  const copying: Copying = { ...options, api, crd, sink };
  const { name, uid, generation } = crd.metadata;
  const { sha256: objectsHash, ...listed } = await writeAtBestVersion(copying);
  const sha256: BackupManifest['sha256'] = { [OBJECTS_FILE]: objectsHash };
  const notes = unservedNotes(crd, listed.version);
  if (crd.metadata.annotations?.[LOOSENED_ANNOTATION]) {
    notes.push(
      'an interrupted restore or rescue left its schema loosened, and this copy has that schema: run it again',
    );
  }
  for (const version of richerVersions(crd, listed.version)) {
    const file = `objects.${version}.jsonl`;
    sha256[file] = (await writeObjects(copying, version, file)).sha256;
    notes.push(`objects may be stored at ${version}, which has another schema, so ${file} holds them as read there`);
  }
  // Objects are pruned as they are read, so a new schema may have hidden fields from the later pages.
  const now = (await findCrd(api, name, options.signal))?.metadata;
  if (now && (now.uid !== uid || now.generation !== generation)) {
    throw new Error('the CRD changed meanwhile; try again');
  }

  sha256[CRD_FILE] = await writeHashed(sink, CRD_FILE, [`${stringifyExact(crd)}\n`]);
  const { time, cluster, madeBy, dependents } = options;
  const manifest: BackupManifest = {
    ...FORMAT,
    crd: name,
    createdAt: time.toISOString(),
    ...listed,
    sha256,
    cluster,
    madeBy,
  };
  if (dependents?.objects.length) {
    const hash = await writeHashed(sink, DEPENDENTS_FILE, [asLines(dependents.objects)]);
    manifest.dependents = { sha256: hash, detached: dependents.detached };
  }
  await sink(MANIFEST_FILE, [`${JSON.stringify(manifest, null, 2)}\n`]);
  return { manifest, notes };
}

/** Writes the files of a copy whose objects are at hand, each as one line of JSON. */
export async function writeGivenObjects(
  crd: Crd,
  sink: CopySink,
  { version, lines, time }: { version: string; lines: string[]; time: Date },
): Promise<WrittenCopy> {
  const sha256 = {
    [OBJECTS_FILE]: await writeHashed(sink, OBJECTS_FILE, lines),
    [CRD_FILE]: await writeHashed(sink, CRD_FILE, [`${stringifyExact(crd)}\n`]),
  };
  const about = { crd: crd.metadata.name, createdAt: time.toISOString(), version, objects: lines.length };
  const manifest: BackupManifest = { ...FORMAT, ...about, sha256 };
  await sink(MANIFEST_FILE, [`${JSON.stringify(manifest, null, 2)}\n`]);
  const unread = richerVersions(crd, version).map(
    (other) => `objects may have been stored at ${other}, and fields that only it has are not in this copy`,
  );
  return { manifest, notes: [...unservedNotes(crd, version), ...unread] };
}

function unservedNotes(crd: Crd, version: string): string[] {
  const storage = storageVersion(crd);
  const notes = hiddenVersions(crd, version)
    .filter((hidden) => hidden !== storage)
    .map(
      (hidden) =>
        `objects may be stored at ${hidden}, which is not served, so fields that only it has are not in this copy`,
    );
  if (!mayLoseFields(crd, storage, version)) return notes;
  return [`the storage version is not served, so fields that ${version} lacks are not in this copy`, ...notes];
}

/** While a conversion webhook is down, only the version at which the objects are stored can be read. */
async function writeAtBestVersion(copying: Copying): Promise<ObjectsFile> {
  let failure: unknown;
  for (const version of readableVersions(copying.crd)) {
    try {
      return await writeObjects(copying, version, OBJECTS_FILE);
    } catch (error) {
      // With no webhook the failure is not the version's, and another version may lack fields.
      if (!usesConversionWebhook(copying.crd) || !hasCode(error, 500, 504)) throw error;
      failure ??= error;
    }
  }
  throw failure ?? new Error('no version is served, so its objects cannot be read; set served: true on one');
}

async function writeObjects(copying: Copying, version: string, file: string): Promise<ObjectsFile> {
  const { api, crd, sink, signal, budget, progress } = copying;
  const reading: ListOptions<KubeObject> = {
    snapshot: true,
    parse: parseExact,
    signal,
    budget,
  };
  const earlier = file === OBJECTS_FILE ? copying.earlier : undefined;
  const listed = new Set<string>();
  let [read, objects, total] = [0, 0, 0];
  let resourceVersion: string | undefined;
  async function* lines(): AsyncGenerator<string> {
    for await (const page of listPages<KubeObject>(api, collectionPath(crd, version), reading)) {
      const kept = page.objects.filter((object) => copying.keep?.(object, version) ?? true);
      objects += kept.length;
      read += page.objects.length;
      resourceVersion ??= page.resourceVersion;
      // Only the last part of a page says how many follow.
      total = Math.max(total, read + (page.remaining ?? 0));
      progress?.(`backing up ${crd.metadata.name}`, read, total);
      if (earlier) for (const { metadata } of page.objects) listed.add(objectName(metadata));
      yield asLines(kept);
    }
    for await (const page of earlier ? readEarlier(earlier, version) : []) {
      const gone = page.filter(({ metadata }) => !listed.has(objectName(metadata)));
      objects += gone.length;
      yield asLines(gone);
    }
  }
  const sha256 = await writeHashed(sink, file, lines());
  return { version, resourceVersion, objects, sha256 };
}

function readEarlier(earlier: Copy, version: string): AsyncGenerator<KubeObject[]> {
  const { path, manifest } = earlier;
  if (manifest.version === version) return readObjects(earlier, parseExact);
  throw new Error(`${path} holds objects at ${manifest.version}, and they can now be read only at ${version}`);
}

function asLines(objects: object[]): string {
  return objects.map((object) => `${stringifyExact(object)}\n`).join('');
}

/** Returns the file's SHA-256. */
async function writeHashed(sink: CopySink, file: string, chunks: Chunks): Promise<string> {
  const hash = createHash('sha256');
  async function* hashed(): AsyncGenerator<string> {
    for await (const chunk of chunks) {
      hash.update(chunk);
      yield chunk;
    }
  }
  await sink(file, hashed());
  return hash.digest('hex');
}
