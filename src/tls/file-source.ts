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
  return async () => ({
    pair: await readPair(files),
    cas: files.ca ? casIn(await readFile(files.ca, 'utf8'), files.ca) : [],
    dueAt: [],
  });
}

async function readPair({ cert, key }: CertificateFiles): Promise<Pair> {
  try {
    return parsePair(await readFile(cert, 'utf8'), await readFile(key, 'utf8'));
  } catch (error) {
    throw new Error(`cannot use ${cert} with ${key}: ${messageOf(error)}`);
  }
}

export function casIn(text: string, file: string): Certificate[] {
  const cas = parseCertificates(text);
  if (cas.length === 0) throw new Error(`there is no PEM certificate in ${file}`);
  return cas;
}
