import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { decodeText } from '../kube/documents/decode.ts';
import { LIMITS, TOO_LARGE } from '../kube/documents/limits.ts';
import { messageOf } from '../util/errors.ts';

export const STDIN = '-';

export interface Input {
  /** What messages call it. */
  source: string;
  text: string;
  /** The file that a position points to. A remote chart has none. */
  file?: string;
  /** A tool made the text, so its lines are not those of `file`. */
  rendered?: boolean;
  /** The files that a kustomization read for it. */
  madeFrom?: string[];
  /** For the part of a chart, that chart's name and the folder that it is from. */
  chartName?: string;
  chartFolder?: 'crds' | 'templates';
}

export interface FolderContents {
  files: string[];
  /** What the folders hold besides, and is not read. */
  passedOver: { path: string; as: 'file' | 'hidden' | 'link' }[];
}

/** The paths that are not folders, and the YAML and JSON files in the folders and their subfolders. */
export async function listFiles(paths: string[]): Promise<FolderContents> {
  const listing: FolderContents = { files: [], passedOver: [] };
  for (const path of new Set(paths)) {
    if (await isFolder(path)) await addFolder(listing, path);
    else listing.files.push(path);
  }
  return listing;
}

async function addFolder(listing: FolderContents, folder: string): Promise<void> {
  const entries = await readdir(folder, { withFileTypes: true });
  for (const entry of entries.sort((a, b) => (a.name < b.name ? -1 : 1))) {
    const path = join(folder, entry.name);
    const isManifest = /\.(ya?ml|json)$/i.test(entry.name);
    // Such as .git, an editor's lock files, and the second copy of each file in a mounted ConfigMap.
    if (entry.name.startsWith('.')) {
      if (isManifest || entry.isDirectory()) listing.passedOver.push({ path, as: 'hidden' });
    } else if (entry.isDirectory()) await addFolder(listing, path);
    else if (entry.isSymbolicLink() && (await isFolder(path).catch(() => !isManifest))) {
      listing.passedOver.push({ path, as: 'link' });
    } else if (isManifest) listing.files.push(path);
    else listing.passedOver.push({ path, as: 'file' });
  }
}

export async function readInputs(files: string[]): Promise<Input[]> {
  const inputs: Input[] = [];
  for (const file of files) {
    if (file === STDIN) inputs.push({ source: 'stdin', file: 'stdin', text: await readText('stdin', process.stdin) });
    else inputs.push({ source: file, file, text: await readFileText(file) });
  }
  return inputs;
}

export async function isFolder(path: string): Promise<boolean> {
  try {
    return path !== STDIN && (await stat(path)).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

export function readFileText(path: string): Promise<string> {
  return readText(path, createReadStream(path));
}

/** Counts as it reads, since a pipe has no size to look up. */
export async function readText(source: string, stream: Readable): Promise<string> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of stream as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > LIMITS.bytes) throw new Error(`it ${TOO_LARGE}`);
      chunks.push(chunk);
    }
    return decodeText(Buffer.concat(chunks));
  } catch (error) {
    throw unreadable(source, error);
  }
}

function unreadable(source: string, error: unknown): Error {
  return new Error(`cannot read ${source}: ${messageOf(error)}`);
}
