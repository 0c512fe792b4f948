import { createHash } from 'node:crypto';
import { text } from 'node:stream/consumers';
import type { Owned } from '../../cluster/owned.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { linesOf } from '../../util/lines.ts';
import { type BackupManifest, CRD_FILE, DEPENDENTS_FILE, FORMAT, MANIFEST_FILE, OBJECTS_FILE } from './format.ts';

/** Where the files of one copy are: in a folder, or in a snapshot. */
export interface CopyFiles {
  /** Names the copy in messages and results. */
  path: string;
  /** The bytes of a file from its start. A restore reads each file several times. */
  read(file: string): AsyncIterable<Buffer>;
}

/** A complete copy of one CRD and its objects, whose checksums are right. */
export interface Copy extends CopyFiles {
  manifest: BackupManifest;
  notes: string[];
}

type Parse = <T>(text: string) => T;

export async function openCopy(files: CopyFiles): Promise<Copy> {
  const { path } = files;
  try {
    const manifest = await readManifest(files);
    const copy: Copy = { path, read: (file) => files.read(file), manifest, notes: [] };
    await verify(copy, CRD_FILE, manifest.sha256?.[CRD_FILE]);
    const objects = await verify(copy, OBJECTS_FILE, manifest.sha256?.[OBJECTS_FILE]);
    if (manifest.dependents) await verify(copy, DEPENDENTS_FILE, manifest.dependents.sha256);

    // MANIFEST has no checksum of its own, so what it says is compared with the files that have one.
    const { metadata, spec } = await readCrd(copy, JSON.parse);
    if (metadata.name !== manifest.crd || !spec.versions.some(({ name }) => name === manifest.version)) {
      throw new Error(`${MANIFEST_FILE} names a CRD or a version that ${CRD_FILE} does not hold`);
    }
    const miscount = `${MANIFEST_FILE} counts ${manifest.objects} objects, but ${OBJECTS_FILE} holds ${objects}`;
    if (manifest.objects > objects) throw new Error(miscount);
    if (manifest.objects !== objects) copy.notes.push(`${miscount}, and all of them are used`);
    manifest.objects = objects;

    for (const file of Object.keys(manifest.sha256).filter((name) => name !== CRD_FILE && name !== OBJECTS_FILE)) {
      copy.notes.push(`${path}/${file} is not used, and may hold fields that ${manifest.version} lacks`);
    }
    return copy;
  } catch (error) {
    throw new Error(`cannot use the backup ${path}: ${messageOf(error)}`);
  }
}

export async function readManifest(files: CopyFiles): Promise<BackupManifest> {
  const content = await text(files.read(MANIFEST_FILE));
  let manifest: BackupManifest | null;
  try {
    manifest = JSON.parse(content);
  } catch (error) {
    throw new Error(`${MANIFEST_FILE} is not JSON: ${messageOf(error)}`);
  }
  if (manifest?.apiVersion === FORMAT.apiVersion && manifest.kind === FORMAT.kind) return manifest;
  throw new Error(`its format is not ${FORMAT.apiVersion} ${FORMAT.kind}, the one that this version reads`);
}

/**
 * Returns the number of lines in the file. Git on Windows, or an editor, may change the line ends and add a byte order
 * mark. That alters no object, so the checksum may also be that of the lines as `backup` writes them.
 */
async function verify(files: CopyFiles, file: string, sha256: string | undefined): Promise<number> {
  const [ofBytes, ofLines] = [createHash('sha256'), createHash('sha256')];
  async function* hashed(): AsyncGenerator<Buffer> {
    for await (const chunk of files.read(file)) {
      ofBytes.update(chunk);
      yield chunk;
    }
  }
  let count = 0;
  for await (const lines of linesOf(hashed())) {
    count += lines.length;
    for (const line of lines) ofLines.update(`${line}\n`);
  }
  if ([ofBytes, ofLines].some((hash) => hash.digest('hex') === sha256)) return count;
  throw new Error(`${file} is cut short, damaged or edited`);
}

export async function readCrd(files: CopyFiles, parse: Parse): Promise<Crd> {
  return parse(await text(files.read(CRD_FILE)));
}

export async function* readObjects(copy: Copy, parse: Parse, file = OBJECTS_FILE): AsyncGenerator<KubeObject[]> {
  for await (const lines of linesOf(copy.read(file))) yield lines.map((line) => parse(line));
}

/** The dependents that the objects had when they were saved. Not every copy records them. */
export async function readDependents(copy: Copy): Promise<Owned[]> {
  if (!copy.manifest.dependents) return [];
  const dependents: Owned[] = [];
  for await (const lines of linesOf(copy.read(DEPENDENTS_FILE))) {
    for (const line of lines) dependents.push(JSON.parse(line));
  }
  return dependents;
}
