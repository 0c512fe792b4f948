import { dirname, join, relative } from 'node:path';
import { all, flag, struct, text } from '../../kube/documents/crd-shape.ts';
import type { Fields } from '../../kube/documents/document.ts';
import { isObject } from '../../kube/json.ts';
import { isFile } from '../checkout.ts';
import { requireCheckout, watchNamesake } from './git.ts';
import { shaped } from './installer.ts';
import type { Reading } from './reading.ts';
import type { RemoteChart } from './render-chart.ts';

// What Flux's objects refer to: its sources, ConfigMaps and Secrets.

export interface SourceReference {
  kind?: string;
  name?: string;
  namespace?: string;
}

interface SourceSpec {
  url?: string;
  insecure?: boolean;
  ignore?: string;
  ref?: Partial<Record<'branch' | 'tag' | 'semver' | 'semverFilter' | 'name' | 'commit' | 'digest', string>>;
}

export const REFERENCE = struct(all(text, 'kind name namespace'));
const SOURCE = struct({
  url: text,
  insecure: flag,
  ignore: text,
  ref: struct(all(text, 'branch tag semver semverFilter name commit digest')),
});
/** What `flux bootstrap` calls the repository that it is run for. */
const BOOTSTRAP = 'flux-system';

export function notInInput({ kind, name }: SourceReference): string {
  return `${kind} ${name} is not in the input`;
}

function findSource(reading: Reading, { kind = '', name = '', namespace }: SourceReference): SourceSpec | undefined {
  const object = reading.object(kind, name, namespace);
  return reading.record(object && shaped<SourceSpec>(object.spec, SOURCE, `the spec of ${kind} ${name}`));
}

/** The path in the checkout. Throws if the source is anything else. */
export async function pathInSource(reading: Reading, reference: SourceReference, path: string): Promise<string> {
  const source = findSource(reading, reference);
  const { kind, name } = reference;
  if (kind !== 'GitRepository') {
    if (name === BOOTSTRAP) return reading.existingPath(path);
    await watchNamesake(reading, path);
    throw new Error(`it is from ${kind} ${name}, and only the checkout is rendered`);
  }
  if (!source && name !== BOOTSTRAP) {
    if (reading.path(path) === reading.path('.')) throw new Error(notInInput(reference));
    reading.notes.push(`${notInInput(reference)}, and is taken to be this repository`);
  }
  if (source?.ignore) reading.ignoreRules.push(source.ignore);
  const ref = source?.ref ?? {};
  const pin = ref.commit ?? (ref.name?.startsWith('refs/heads/') ? undefined : ref.name) ?? ref.semver ?? ref.tag;
  const url = name === BOOTSTRAP ? undefined : source?.url;
  await requireCheckout(reading, { url, revision: pin ?? ref.name ?? ref.branch, pinned: pin !== undefined }, path);
  return reading.existingPath(path);
}

/** Reads each `.sourceignore` that could hide one of the files that have been read. */
export async function readSourceIgnores(reading: Reading): Promise<void> {
  const { checkout } = reading.repository;
  const above = (path: string): string[] => (path === '.' ? [] : [dirname(path), ...above(dirname(path))]);
  const folders = new Set([...reading.files].flatMap((file) => above(relative(checkout, file))));
  for (const folder of [...folders].sort()) {
    const name = join(folder, '.sourceignore');
    if (!isFile(reading.path(name))) continue;
    reading.ignoreRules.push(name, await reading.text(reading.path(name)));
    reading.notes.push(`${name} is not applied, so the files that it hides count too`);
  }
}

/** A HelmRepository, in which a chart is still to be named, or an OCIRepository, which is one chart. */
export function remoteSource(reading: Reading, reference: SourceReference): RemoteChart {
  const source = findSource(reading, reference);
  if (!source) throw new Error(notInInput(reference));
  const { url = '', insecure: plainHttp, ref = {} } = source;
  if (reference.kind !== 'OCIRepository') return { url, plainHttp };
  const digest = ref.digest ?? (ref.semver ? undefined : ref.tag?.split('@')[1]);
  if (digest) return { url: `${url}@${digest}`, plainHttp };
  if (!ref.semver) return { url: `${url}:${ref.tag ?? 'latest'}`, plainHttp };
  if (ref.semverFilter) throw new Error('Helm cannot choose a version by a semverFilter');
  return { url, version: ref.semver, plainHttp };
}

/** The entries of a ConfigMap or a Secret, or why they are not known. */
export function dataOf(reading: Reading, reference: SourceReference): Map<string, string> | string {
  const { kind = '', name = '', namespace } = reference;
  const object = reading.object(kind, name, namespace);
  if (!object) return notInInput(reference);
  const data = entriesOf(object);
  if (!object.sops) return data;
  reading.record([...data]);
  return `${kind} ${name} is encrypted`;
}

export function entriesOf(object: Fields): Map<string, string> {
  const entries = (field: unknown): [string, string][] =>
    Object.entries(isObject(field) ? field : {}).map(([key, value]) => [key, String(value)]);
  const decoded = entries(object.data).map(([key, value]): [string, string] => {
    return [key, object.kind === 'Secret' && !object.sops ? Buffer.from(value, 'base64').toString() : value];
  });
  return new Map([...decoded, ...entries(object.stringData)]);
}
