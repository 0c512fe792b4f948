import { unwatchFile, watchFile } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { messageOf } from '../util/errors.ts';
import type { Source } from './source.ts';
import { type Certificate, type Pair, parseCertificates, parsePair } from './x509.ts';

export interface CertificateFiles {
  cert: string;
  key: string;
  ca?: string;
}

export function fileSource(files: CertificateFiles): Source {
  return async () => ({ pair: await readPair(files), cas: files.ca ? await readCas(files.ca) : [], dueAt: [] });
}

/** Polls, because a kubelet replaces a mounted file by swapping a symbolic link further up its path. */
export function watchFiles(files: string[], onChange: () => void, signal: AbortSignal): void {
  for (const file of files) {
    watchFile(file, { interval: 1000, persistent: false }, onChange);
    signal.addEventListener('abort', () => unwatchFile(file, onChange));
  }
}

async function readPair({ cert, key }: CertificateFiles): Promise<Pair> {
  try {
    return parsePair(await readFile(cert, 'utf8'), await readFile(key, 'utf8'));
  } catch (error) {
    throw new Error(`cannot use ${cert} with ${key}: ${messageOf(error)}`);
  }
}

export async function readCas(file: string): Promise<Certificate[]> {
  const cas = parseCertificates(await readFile(file, 'utf8'));
  if (cas.length === 0) throw new Error(`there is no PEM certificate in ${file}`);
  return cas;
}
