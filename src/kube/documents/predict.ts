import { storageVersion, storedVersions } from '../crd.ts';
import { isObject } from '../json.ts';
import { FIELD_MANAGER } from '../managed-fields.ts';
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

export const CA_BUNDLE = ['conversion', 'webhook', 'clientConfig', 'caBundle'];
/** The labels and annotations, as `key=value`, that kubectl, Helm and crd-keeper add to what a manifest says. */
const TOOLS_MARK =
  /^((kubectl|applyset)\.kubernetes\.io\/|meta\.helm\.sh\/|helm\.sh\/resource-policy=|crd-keeper\/|app\.kubernetes\.io\/managed-by=Helm$)/;

/** What kubectl, Helm and `apply` all do: a field that the manifest lacks goes only if an earlier manifest set it. */
export function predict(manifest: Manifest, live?: Crd): Prediction {
  const spec = structuredClone(manifest.crd.spec);
  if (isPlaceholder(caBundleOf(manifest.crd))) setAt(spec, CA_BUNDLE, undefined);
  const kept = live ? keptPaths(manifest, spec, live) : [];
  for (const path of kept) setAt(spec, path, valueAt(live?.spec, path));

  const metadata = {
    ...(live ?? manifest.crd).metadata,
    labels: entriesAfter('labels', manifest, live),
    annotations: entriesAfter('annotations', manifest, live),
  };
  const stored = new Set([...(live ? storedVersions(live) : []), storageVersion(manifest.crd)]);
  const status = { ...live?.status, storedVersions: [...stored] };
  return { after: { ...manifest.crd, metadata, spec: JSON.parse(stringifyExact(spec)), status }, spec, kept };
}

function keptPaths({ specKeys, templated }: Manifest, spec: CrdSpec, live: Crd): string[][] {
  const installers = ownersOf(live, ['versions']).map(({ manager }) => manager);
  const isInjected = (path: string[]): boolean =>
    !isFromFile(live) && !ownersOf(live, path).some(({ manager }) => installers.includes(manager));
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
    [['preserveUnknownFields'], omits('preserveUnknownFields') && !isFromFile(live)],
    ...['shortNames', 'categories'].map((key): [string[], boolean] => {
      return [['names', key], !valueAt(spec, ['names', key]) && isInjected(['names', key])];
    }),
  ];
  return candidates.filter(([path, keep]) => keep && valueAt(live.spec, path)).map(([path]) => path);
}

/** Nothing can have been added to it in a cluster, so all that it has is from its manifest. */
function isFromFile({ metadata }: Crd): boolean {
  return metadata.uid === undefined;
}

function entriesAfter(field: 'labels' | 'annotations', manifest: Manifest, live?: Crd): Record<string, string> {
  const staying = Object.entries(live?.metadata[field] ?? {}).filter(
    (entry) => live && !isFromEarlierManifest(live, field, entry, manifest),
  );
  return { ...Object.fromEntries(staying), ...manifest.crd.metadata[field] };
}

/** Argo CD, Flux and others record their own marks under the manager of the manifest, so what they own stays. */
function isFromEarlierManifest(live: Crd, field: string, [key, value]: [string, string], next: Manifest): boolean {
  if (isFromFile(live)) return true;
  if (TOOLS_MARK.test(`${key}=${value}`)) return false;
  const appliers = next.inChart ? ['helm'] : ['kubectl', 'kubectl-client-side-apply'];
  const owners = ownersAt(live, ['metadata', field, key]);
  // crd-keeper also restores CRDs, and that write is an Update.
  const isApplier = ({ manager = '', operation }: ManagedFieldsEntry): boolean =>
    manager === FIELD_MANAGER ? operation === 'Apply' : appliers.includes(manager);
  return owners.some(isApplier) && owners.every((owner) => isApplier(owner) || owner.manager === FIELD_MANAGER);
}

/** The entries that own the field at this path under `spec`. */
export function ownersOf(crd: Crd, path: string[]): ManagedFieldsEntry[] {
  return ownersAt(crd, ['spec', ...path]);
}

function ownersAt({ metadata }: Crd, path: string[]): ManagedFieldsEntry[] {
  const keys = path.map((key) => `f:${key}`);
  return (metadata.managedFields ?? []).filter(({ fieldsV1 }) => valueAt(fieldsV1, keys));
}

export function caBundleOf({ spec }: Crd): string | undefined {
  return spec.conversion?.webhook?.clientConfig?.caBundle;
}

/** Such as `Cg==`, which stands in for a bundle that is injected later. */
export function isPlaceholder(bundle?: string): boolean {
  return bundle !== undefined && !Buffer.from(bundle, 'base64').includes('-----BEGIN');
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
