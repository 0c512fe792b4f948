import { createReadStream, existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { messageOf } from '../../util/errors.ts';
import { type BackupManifest, COPY_NAME, MANIFEST_FILE } from './format.ts';
import { type Copy, type CopyFiles, openCopy, readManifest } from './open.ts';

export { type Copy, type CopyFiles, openCopy, readCrd, readObjects } from './open.ts';

/** A CRD's folder whose copy is damaged, or that has only copies which were cut short. */
export interface UnusableCopy {
  crd: string;
  path: string;
  cause: string;
}

/** The newest complete copy of a CRD in a folder. */
export interface NewestCopy {
  copy: Copy;
  /** The paths of the CRD's other complete copies there, newest first. */
  earlier: string[];
}

/** `folder` is what `backup` was given, one CRD's folder, or one copy. */
export async function newestCopies(folder: string): Promise<{ found: NewestCopy[]; unusable: UnusableCopy[] }> {
  const found: NewestCopy[] = [];
  const unusable: UnusableCopy[] = [];
  for (const paths of await copiesByCrd(folder)) {
    const [path = paths[0] as string, ...earlier] = paths.filter(isComplete).reverse();
    const hint = `for an earlier one, name its folder, such as ${earlier[0]}`;
    try {
      const copy = await openFolder(path);
      for (const later of paths.filter((other) => other > path))
        copy.notes.push(`${later} was cut short and is not used`);
      if (earlier[0]) copy.notes.push(`the newest copy is used; ${hint}`);
      found.push({ copy, earlier });
    } catch (error) {
      const cause = earlier[0] ? `${messageOf(error)} (${hint})` : messageOf(error);
      unusable.push({ crd: basename(dirname(resolve(path))), path, cause });
    }
  }
  return { found, unusable };
}

/** Like `newestCopies`, but one copy that cannot be used is an error. */
export async function findCopies(folder: string): Promise<Copy[]> {
  const { found, unusable } = await newestCopies(folder);
  if (unusable[0]) throw new Error(unusable[0].cause);
  return found.map(({ copy }) => copy);
}

/** The names of the CRDs that have a folder in a backup's folder, which need not exist. */
export async function savedCrdNames(folder: string): Promise<string[]> {
  return existsSync(folder) ? (await subfolders(folder)).map((path) => basename(path)) : [];
}

/** The newest complete copy of `crd` in a backup's folder whose MANIFEST passes `test`. */
export async function findCopy(
  folder: string,
  crd: string,
  test: (manifest: BackupManifest) => boolean,
): Promise<Copy | undefined> {
  const paths = existsSync(join(folder, crd)) ? await copiesIn(join(folder, crd)) : [];
  for (const path of paths.filter(isComplete).reverse()) {
    // One that cannot be read is opened too, to be reported.
    if (await readManifest(filesIn(path)).then(test, () => true)) return openFolder(path);
  }
  return undefined;
}

/** The paths of each CRD's copies, oldest first. */
async function copiesByCrd(folder: string): Promise<string[][]> {
  if (isComplete(folder) || COPY_NAME.test(basename(resolve(folder)))) return [[folder]];
  const groups: string[][] = [];
  for (const parent of [folder, ...(await subfolders(folder))]) groups.push(await copiesIn(parent));
  return groups.filter((paths) => paths.length > 0);
}

async function copiesIn(folder: string): Promise<string[]> {
  return (await subfolders(folder)).filter((path) => COPY_NAME.test(basename(path)));
}

async function subfolders(folder: string): Promise<string[]> {
  const paths: string[] = [];
  for (const name of (await readdir(folder)).sort()) {
    // `stat` follows a link, and fails on one that leads nowhere.
    const found = await stat(join(folder, name)).catch(() => undefined);
    if (found?.isDirectory()) paths.push(join(folder, name));
  }
  return paths;
}

function isComplete(path: string): boolean {
  return existsSync(join(path, MANIFEST_FILE));
}

export async function openFolder(path: string): Promise<Copy> {
  if (isComplete(path)) return openCopy(filesIn(path));
  throw new Error(`cannot use the backup ${path}: it has no ${MANIFEST_FILE}, so it was cut short`);
}

function filesIn(path: string): CopyFiles {
  return { path, read: (file) => createReadStream(join(path, file), { highWaterMark: 2 ** 18 }) };
}
