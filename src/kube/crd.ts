import type { Crd, CrdVersion, ManagedFieldsEntry, ObjectMeta, ServiceReference } from './types.ts';

/** The API server holds a deleted CRD with this finalizer until it has removed the objects. */
export const CLEANUP_FINALIZER = 'customresourcecleanup.apiextensions.k8s.io';

export function findVersion(crd: Crd, name: string): CrdVersion | undefined {
  return crd.spec.versions.find((version) => version.name === name);
}

export function storageVersion(crd: Crd): string {
  const version = crd.spec.versions.find(({ storage }) => storage);
  if (!version) throw new Error(`${crd.metadata.name} has no storage version`);
  return version.name;
}

export function servedVersions(crd: Crd): string[] {
  return crd.spec.versions.filter(({ served }) => served).map(({ name }) => name);
}

export function storedVersions(crd: Crd): string[] {
  return crd.status?.storedVersions?.length ? crd.status.storedVersions : [storageVersion(crd)];
}

/** The served versions, those that are least likely to need conversion first. */
export function readableVersions(crd: Crd): string[] {
  const served = servedVersions(crd);
  return [...new Set([storageVersion(crd), ...storedVersions(crd), ...served])].filter((name) => served.includes(name));
}

export function hasCondition(crd: Crd, type: string): boolean {
  return (crd.status?.conditions ?? []).some((condition) => condition.type === type && condition.status === 'True');
}

/** A CRD in a cluster whose scope and kind may still be changed. It may already serve objects. */
export function neverEstablished(crd: Crd): boolean {
  return Boolean(crd.metadata.uid && crd.status) && !hasCondition(crd, 'Established');
}

/** A CRD in a cluster that has never served objects, usually because its names clash with another's. */
export function namesNeverAccepted(crd: Crd): boolean {
  if (!neverEstablished(crd) || hasCondition(crd, 'NamesAccepted')) return false;
  // This reason is replaced when the names are first accepted, and does not come back if they clash later.
  const { reason = 'NotAccepted' } = crd.status?.conditions?.find(({ type }) => type === 'Established') ?? {};
  return reason === 'NotAccepted';
}

const KUBE_VERSION = /^v(\d+)(?:(alpha|beta)(\d+))?$/;

/** The served version that kubectl reads and writes through, whichever one is stored. */
export function preferredVersion(crd: Crd): string | undefined {
  return servedVersions(crd).sort(byPriority)[0];
}

/** The served versions that rank above the storage version and have never been stored, the highest first. */
export function newerVersions(crd: Crd): string[] {
  const isNewer = (name: string): boolean =>
    !storedVersions(crd).includes(name) && byPriority(name, storageVersion(crd)) < 0;
  return servedVersions(crd).filter(isNewer).sort(byPriority);
}

/** Stable before beta before alpha, higher numbers first, and then all other names in alphabetical order. */
function byPriority(a: string, b: string): number {
  const rank = (name: string): number[] => {
    const [, major, stage, minor = 0] = KUBE_VERSION.exec(name) ?? [];
    return major ? [['alpha', 'beta', undefined].indexOf(stage), Number(major), Number(minor)] : [-1, 0, 0];
  };
  const ofA = rank(a);
  const differences = rank(b).map((value, index) => value - (ofA[index] ?? 0));
  return differences.find((difference) => difference !== 0) ?? (a < b ? -1 : 1);
}

export function listKind({ spec }: Crd): string {
  return spec.names.listKind || `${spec.names.kind}List`;
}

export function usesConversionWebhook(crd: Crd): boolean {
  return crd.spec.conversion?.strategy === 'Webhook';
}

export function conversionService(crd: Crd): ServiceReference | undefined {
  return usesConversionWebhook(crd) ? crd.spec.conversion?.webhook?.clientConfig?.service : undefined;
}

export function isAtVersion({ apiVersion }: ManagedFieldsEntry, version: string): boolean {
  return apiVersion?.endsWith(`/${version}`) ?? false;
}

/** The field managers that wrote the object at `version`. */
export function writersAt(metadata: ObjectMeta, version: string): string[] {
  const entries = (metadata.managedFields ?? []).filter((entry) => isAtVersion(entry, version));
  return [...new Set(entries.map(({ manager }) => manager || 'unknown'))];
}

export function objectName({ namespace, name }: ObjectMeta): string {
  return namespace ? `${namespace}/${name}` : name;
}
