import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type { Crd, KubeObject } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { COPY_NAME, CRD_FILE, FORMAT, MANIFEST_FILE, type Manifest, OBJECTS_FILE } from './format.ts';

/** A complete copy of one CRD and its objects, whose checksums are right. */
export interface Copy {
  path: string;
  manifest: Manifest;
  notes: string[];
}

type Parse = <T>(text: string) => T;

/** The newest complete copy of each CRD. `folder` is what `backup` was given, one CRD's folder, or one copy. */
export async function findCopies(folder: string): Promise<Copy[]> {
  if (isComplete(folder) || COPY_NAME.test(basename(resolve(folder)))) return [await openCopy(folder)];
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
  const copy = await openCopy(newest);
  for (const path of paths.filter((other) => other > newest)) copy.notes.push(`${path} was cut short and is not used`);
  if (previous) copy.notes.push(`the newest copy is used; for an earlier one, name its folder, such as ${previous}`);
  return copy;
}

async function openCopy(path: string): Promise<Copy> {
  try {
    if (!isComplete(path)) throw new Error(`it has no ${MANIFEST_FILE}, so it was cut short`);
    const manifest: Manifest = JSON.parse(await readFile(join(path, MANIFEST_FILE), 'utf8'));
    if (manifest.apiVersion !== FORMAT.apiVersion || manifest.kind !== FORMAT.kind) {
      throw new Error(`its format is not ${FORMAT.apiVersion} ${FORMAT.kind}, the one that this version reads`);
    }
    for (const file of [CRD_FILE, OBJECTS_FILE]) {
      const hash = createHash('sha256');
      await pipeline(createReadStream(join(path, file)), hash);
      if (hash.digest('hex') !== manifest.sha256?.[file]) throw new Error(`${file} is cut short, damaged or edited`);
    }
    const unused = Object.keys(manifest.sha256).filter((file) => file !== CRD_FILE && file !== OBJECTS_FILE);
    const notes = unused.map(
      (file) => `${join(path, file)} is not used, and may hold fields that ${manifest.version} lacks`,
    );
    return { path, manifest, notes };
  } catch (error) {
    throw new Error(`cannot use the backup ${path}: ${messageOf(error)}`);
  }
}

export async function readCrd({ path }: Copy, parse: Parse): Promise<Crd> {
  return parse(await readFile(join(path, CRD_FILE), 'utf8'));
}

/** Not `readline`, which reads on ahead of a slow consumer and also breaks lines at U+2028. */
export async function* readObjects({ path }: Copy, parse: Parse): AsyncGenerator<KubeObject[]> {
  let rest = '';
  for await (const chunk of createReadStream(join(path, OBJECTS_FILE), { encoding: 'utf8', highWaterMark: 2 ** 18 })) {
    const lines = (rest + chunk).split('\n');
    rest = lines.pop() ?? '';
    if (lines.length > 0) yield lines.map((line) => parse(line));
  }
}
