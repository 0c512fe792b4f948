import { createReadStream } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Readable } from 'node:stream';
import { LIMITS, TOO_LARGE } from '../../kube/documents/limits.ts';
import { messageOf } from '../../util/errors.ts';

export const STDIN = '-';

export interface Input {
  source: string;
  text: string;
}

/** Files, the YAML and JSON files in folders and their subfolders, and stdin. */
export async function* readInputs(paths: string[]): AsyncGenerator<Input> {
  for (const path of new Set(paths)) {
    if (path === STDIN) yield { source: 'stdin', text: await readText('stdin', process.stdin) };
    else for (const source of await filesAt(path)) yield { source, text: await readFileText(source) };
  }
}

export async function isFolder(path: string): Promise<boolean> {
  try {
    return (await stat(path)).isDirectory();
  } catch (error) {
    throw unreadable(path, error);
  }
}

async function filesAt(path: string): Promise<string[]> {
  if (!(await isFolder(path))) return [path];
  const files: string[] = [];
  for (const entry of await readdir(path, { withFileTypes: true })) {
    // Such as .git, an editor's lock files, and the second copy of each file in a mounted ConfigMap.
    if (entry.name.startsWith('.')) continue;
    if (entry.isDirectory()) files.push(...(await filesAt(join(path, entry.name))));
    else if (/\.(ya?ml|json)$/i.test(entry.name)) files.push(join(path, entry.name));
  }
  return files.sort();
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
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch (error) {
    throw unreadable(source, error);
  }
}

function unreadable(source: string, error: unknown): Error {
  return new Error(`cannot read ${source}: ${messageOf(error)}`);
}
