import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { CLEANUP_FINALIZER, findVersion, storedVersions } from './crd.ts';
import { isObject, memoize } from './json.ts';
import type { Change, Crd, CrdSpec, Json, JsonObject, Update } from './types.ts';

/** The versions that the update takes out of `status.storedVersions`. */
export function trimmedVersions({ before, after }: Update): string[] {
  // Without a status, `after` is a manifest, which leaves the list alone.
  if (!after.status) return [];
  const kept = after.status.storedVersions ?? [];
  return storedVersions(before).filter((version) => !kept.includes(version));
}

/** The API server refuses an update that has any. */
export function removedStoredVersions(before: Crd, after: Crd): string[] {
  return storedVersions(before).filter((version) => !findVersion(after, version));
}

export function skipsCleanup({ before, after }: Update): boolean {
  const held = (crd: Crd): boolean => crd.metadata.finalizers?.includes(CLEANUP_FINALIZER) ?? false;
  // On a CRD that is not being deleted the finalizer means nothing: a delete adds it again.
  return Boolean(before.metadata.deletionTimestamp) && held(before) && !held(after);
}

/** Names exactly this change to this CRD, whether it is described by a manifest or by the API server. */
export const changeDigest = memoize((change: Change): string => {
  const update = change.type === 'update' && [
    canonicalSpec(change.before.spec),
    canonicalSpec(change.after.spec),
    trimmedVersions(change),
    skipsCleanup(change),
  ];
  const identity = JSON.stringify([change.before.metadata.uid, change.type, update], canonicalValue);
  return hash('sha256', identity);
});

/** Fills in the API server's defaults, and leaves out the `caBundle`, which injectors rotate at any time. */
function canonicalSpec({ names, conversion, ...rest }: CrdSpec): object {
  const { url, service } = conversion?.webhook?.clientConfig ?? {};
  return {
    ...rest,
    names: {
      ...names,
      singular: names.singular || names.kind.toLowerCase(),
      listKind: names.listKind || `${names.kind}List`,
    },
    conversion: [conversion?.strategy ?? 'None', url, service && { ...service, port: service.port ?? 443 }],
  };
}

/** Sorts keys, and drops the zero values that the API server does not store. In a default or an enum they are data. */
function canonicalValue(key: string, value: unknown): unknown {
  if (value === null) return undefined;
  if (key === 'default' || key === 'enum') return stringify(value);
  if (!isObject(value)) {
    const isZero = value === '' || (value === false && key !== 'additionalProperties');
    return isZero || (Array.isArray(value) && value.length === 0) ? undefined : value;
  }
  const names = Object.keys(value);
  if (key === 'properties' && names.length === 0) return undefined;
  // The API server sends a map in order, and a copy of a large one would take megabytes.
  if (names.every((name, index) => name >= (names[index - 1] ?? ''))) return value;
  const sorted: JsonObject = Object.create(null);
  for (const name of names.sort()) sorted[name] = value[name] as Json;
  return sorted;
}
