import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { text } from 'node:stream/consumers';
import { StringDecoder } from 'node:string_decoder';
import type { Crd, KubeObject } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { type BackupManifest, COPY_NAME, CRD_FILE, FORMAT, MANIFEST_FILE, OBJECTS_FILE } from './format.ts';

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
  const read: CopyFiles['read'] = (file) => files.read(file);
  try {
    const manifest: BackupManifest = JSON.parse(await text(read(MANIFEST_FILE)));
    if (manifest.apiVersion !== FORMAT.apiVersion || manifest.kind !== FORMAT.kind) {
      throw new Error(`its format is not ${FORMAT.apiVersion} ${FORMAT.kind}, the one that this version reads`);
    }
    for (const file of [CRD_FILE, OBJECTS_FILE]) {
      const hash = createHash('sha256');
      for await (const chunk of read(file)) hash.update(chunk);
      if (hash.digest('hex') !== manifest.sha256?.[file]) throw new Error(`${file} is cut short, damaged or edited`);
    }
    const unused = Object.keys(manifest.sha256).filter((file) => file !== CRD_FILE && file !== OBJECTS_FILE);
    const notes = unused.map(
      (file) => `${path}/${file} is not used, and may hold fields that ${manifest.version} lacks`,
    );
    return { path, read, manifest, notes };
  } catch (error) {
    throw new Error(`cannot use the backup ${path}: ${messageOf(error)}`);
  }
}

export async function readCrd(copy: Copy, parse: Parse): Promise<Crd> {
  return parse(await text(copy.read(CRD_FILE)));
}

/** Not `readline`, which reads on ahead of a slow consumer and also breaks lines at U+2028. */
export async function* readObjects(copy: Copy, parse: Parse, file = OBJECTS_FILE): AsyncGenerator<KubeObject[]> {
  const decoder = new StringDecoder();
  let rest = '';
  for await (const chunk of copy.read(file)) {
    const lines = (rest + decoder.write(chunk)).split('\n');
    rest = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line) => parse(line));
  }
}

/** The newest complete copy of each CRD. `folder` is what `backup` was given, one CRD's folder, or one copy. */
export async function findCopies(folder: string): Promise<Copy[]> {
  if (isComplete(folder) || COPY_NAME.test(basename(resolve(folder)))) return [await openFolder(folder)];
  const copies: Copy[] = [];
  for (const parent of [folder, ...(await subfolders(folder))]) {
    const paths = (await subfolders(parent)).filter((path) => COPY_NAME.test(basename(path)));
    if (paths.length > 0) copies.push(await newestOf(paths));
  }
  return copies;
}

async function subfolders(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  return entries.flatMap((entry) => (entry.isDirectory() ? [join(folder, entry.name)] : [])).sort();
}

function isComplete(path: string): boolean {
  return existsSync(join(path, MANIFEST_FILE));
}

async function newestOf(paths: string[]): Promise<Copy> {
  const [newest = paths[0] as string, previous] = paths.filter(isComplete).reverse();
  const copy = await openFolder(newest);
  for (const path of paths.filter((other) => other > newest)) copy.notes.push(`${path} was cut short and is not used`);
  if (previous) copy.notes.push(`the newest copy is used; for an earlier one, name its folder, such as ${previous}`);
  return copy;
}

async function openFolder(path: string): Promise<Copy> {
  if (!isComplete(path))
    throw new Error(`cannot use the backup ${path}: it has no ${MANIFEST_FILE}, so it was cut short`);
  return openCopy({ path, read: (file) => createReadStream(join(path, file), { highWaterMark: 2 ** 18 }) });
}
