import { storageVersion, storedVersions } from '../crd.ts';
import { isObject } from '../json.ts';
import type { Crd, CrdSpec, Json, ManagedFieldsEntry } from '../types.ts';
import { stringifyExact } from './exact-json.ts';
import type { Manifest } from './manifest.ts';

export interface Prediction {
  /** The CRD after the write, with numbers as the engine reads them. */
  after: Crd;
  /** Its spec with exact numbers. */
  spec: CrdSpec;
  /** The paths under `spec` at which the live value stays. */
  kept: string[][];
}

const CA_BUNDLE = ['conversion', 'webhook', 'clientConfig', 'caBundle'];

/** What kubectl, Helm and `apply` all do: a field that the manifest lacks goes only if an earlier manifest set it. */
export function predict(manifest: Manifest, live?: Crd): Prediction {
  const spec = structuredClone(manifest.crd.spec);
  // Such as `Cg==`, which stands in for a bundle that is injected later.
  if (!holdsCertificate(valueAt(spec, CA_BUNDLE))) setAt(spec, CA_BUNDLE, undefined);
  const kept = live ? keptPaths(manifest, spec, live) : [];
  for (const path of kept) setAt(spec, path, valueAt(live?.spec, path));

  const { labels, annotations } = manifest.crd.metadata;
  const metadata = {
    ...(live ?? manifest.crd).metadata,
    labels: { ...live?.metadata.labels, ...labels },
    annotations: { ...live?.metadata.annotations, ...annotations },
  };
  const stored = new Set([...(live ? storedVersions(live) : []), storageVersion(manifest.crd)]);
  const status = { ...live?.status, storedVersions: [...stored] };
  return { after: { ...manifest.crd, metadata, spec: JSON.parse(stringifyExact(spec)), status }, spec, kept };
}

function keptPaths({ specKeys, templated }: Manifest, spec: CrdSpec, live: Crd): string[][] {
  const installers = ownersOf(live, ['versions']).map(({ manager }) => manager);
  const isInjected = (path: string[]): boolean =>
    !ownersOf(live, path).some(({ manager }) => installers.includes(manager));
  const omits = (key: string): boolean => !specKeys.includes(key);
  const candidates: [string[], boolean][] = [
    [
      ['conversion'],
      omits('conversion') && live.spec.conversion?.strategy === 'Webhook' && isInjected(['conversion', 'strategy']),
    ],
    // Many templates make a new CA each time that they are rendered, which nothing in the cluster would match.
    [
      CA_BUNDLE,
      Boolean(spec.conversion?.webhook?.clientConfig) &&
        (templated || !valueAt(spec, CA_BUNDLE) || isInjected(CA_BUNDLE)),
    ],
    // It was a default of the v1beta1 API, so no manifest set it.
    [['preserveUnknownFields'], omits('preserveUnknownFields')],
    ...['shortNames', 'categories'].map((key): [string[], boolean] => {
      return [['names', key], !valueAt(spec, ['names', key]) && isInjected(['names', key])];
    }),
  ];
  return candidates.filter(([path, keep]) => keep && valueAt(live.spec, path)).map(([path]) => path);
}

/** The entries that own the field at this path under `spec`. */
export function ownersOf({ metadata }: Crd, path: string[]): ManagedFieldsEntry[] {
  const keys = ['spec', ...path].map((key) => `f:${key}`);
  return (metadata.managedFields ?? []).filter(({ fieldsV1 }) => valueAt(fieldsV1, keys));
}

function holdsCertificate(bundle: unknown): boolean {
  return typeof bundle === 'string' && Buffer.from(bundle, 'base64').includes('-----BEGIN');
}

function valueAt(root: unknown, path: string[]): unknown {
  return path.reduce((node, key) => (isObject(node) ? node[key] : undefined), root);
}

/** Does nothing if the parent is missing. */
export function setAt(root: object, path: string[], value: unknown): void {
  const parent = valueAt(root, path.slice(0, -1));
  const key = path.at(-1) as string;
  if (!isObject(parent)) return;
  if (value === undefined) delete parent[key];
  else parent[key] = value as Json;
}
