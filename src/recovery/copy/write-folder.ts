import { mkdir, open, rename, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type ClusterIdentity, copyName, DEPENDENTS_FILE, MANIFEST_FILE } from './format.ts';
import type { Copy } from './open.ts';

/** Makes the empty folder of a new copy, which only its owner can read, and returns its path. */
export async function makeCopyFolder(folder: string, crd: string, time: Date): Promise<string> {
  const path = join(folder, crd, copyName(time));
  await mkdir(join(folder, crd), { recursive: true, mode: 0o700 });
  await mkdir(path, { mode: 0o700 });
  return path;
}

/** Writes a file that only its owner can read, and that has its name only once it is whole. */
export async function writeWhole(
  path: string,
  chunks: AsyncIterable<string | Buffer> | Iterable<string | Buffer>,
): Promise<void> {
  const partial = `${path}.partial`;
  const file = await open(partial, 'w', 0o600);
  try {
    await writeFile(file, chunks);
    await file.sync();
  } finally {
    await file.close();
  }
  await rename(partial, path);
}

/** Writes out a copy that is held elsewhere as a backup in `folder`, and returns the new copy's path. */
export async function exportCopy({ manifest, read }: Copy, folder: string, cluster: ClusterIdentity): Promise<string> {
  const path = await makeCopyFolder(folder, manifest.crd, new Date(manifest.createdAt));
  for (const file of [...Object.keys(manifest.sha256), ...(manifest.dependents ? [DEPENDENTS_FILE] : [])]) {
    await writeWhole(join(path, basename(file)), read(file));
  }
  await writeWhole(join(path, MANIFEST_FILE), [`${JSON.stringify({ ...manifest, cluster }, null, 2)}\n`]);
  return path;
}
