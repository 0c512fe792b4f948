import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import { parseExact, stringifyExact } from '../kube/documents/exact-json.ts';
import { isObject } from '../kube/json.ts';
import type { KubeObject } from '../kube/types.ts';

const SECRET_TYPE = 'helm.sh/release.v1';
/** A Secret holds 1 MiB, and real releases inflate about tenfold. */
const MAX_BYTES = 32 * 2 ** 20;

export interface Secret extends KubeObject {
  type?: string;
  data?: Record<string, string> | null;
}

/** The parts of Helm's stored release that are used here. Helm 3 and 4 agree on them. */
export interface Release {
  /** Where its objects go. Flux may store the release in another namespace. */
  namespace?: string;
  manifest?: string;
  /** The values that the user gave. */
  config?: object | null;
  chart?: {
    metadata?: { name?: string; version?: string };
    /** The top chart's own files, in base64. Subcharts are not stored. */
    files?: { name: string; data?: string }[] | null;
  };
}

/** A release holds its values, so no error quotes it. */
export async function decodeRelease({ type, data }: Secret, maxBytes = MAX_BYTES): Promise<Release> {
  if (type !== SECRET_TYPE || !data?.release) throw unknownFormat(`is not a Secret of type ${SECRET_TYPE}`);
  // Helm encodes once, and the Secret once more.
  const packed = Buffer.from(Buffer.from(data.release, 'base64').toString(), 'base64');
  let release: unknown;
  try {
    release = parseExact((await promisify(gunzip)(packed, { maxOutputLength: maxBytes })).toString());
  } catch (error) {
    const tooLarge = (error as NodeJS.ErrnoException).code === 'ERR_BUFFER_TOO_LARGE';
    throw unknownFormat(tooLarge ? `inflates past the limit of ${maxBytes / 2 ** 20} MiB` : 'is not gzipped JSON');
  }
  if (!isRelease(release)) throw unknownFormat('lacks the fields of a Helm 3 or 4 release');
  return release;
}

/** The Secret's `data.release`. */
export async function encodeRelease(release: Release): Promise<string> {
  const packed = await promisify(gzip)(stringifyExact(release), { level: 9 });
  return Buffer.from(packed.toString('base64')).toString('base64');
}

function isRelease(value: unknown): value is Release {
  if (!isObject(value) || typeof value.name !== 'string' || !isObject(value.chart)) return false;
  const files = value.chart.files ?? [];
  const isFile = (file: unknown): boolean => isObject(file) && typeof file.name === 'string';
  return typeof (value.manifest ?? '') === 'string' && Array.isArray(files) && files.every(isFile);
}

function unknownFormat(cause: string): Error {
  return new Error(`the stored release has an unknown format: it ${cause}`);
}
