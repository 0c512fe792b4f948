import type { Crd, CrdVersion, ObjectMeta, ServiceReference } from './types.ts';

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

/** A CRD in a cluster that has never served objects, usually because its names clash with another's. */
export function neverEstablished(crd: Crd): boolean {
  return Boolean(crd.metadata.uid && crd.status) && !hasCondition(crd, 'Established');
}

export function usesConversionWebhook(crd: Crd): boolean {
  return crd.spec.conversion?.strategy === 'Webhook';
}

export function conversionService(crd: Crd): ServiceReference | undefined {
  return usesConversionWebhook(crd) ? crd.spec.conversion?.webhook?.clientConfig?.service : undefined;
}

/** The field managers that wrote the object at `version`. */
export function writersAt(metadata: ObjectMeta, version: string): string[] {
  const entries = (metadata.managedFields ?? []).filter(({ apiVersion }) => apiVersion?.endsWith(`/${version}`));
  return [...new Set(entries.map(({ manager }) => manager || 'unknown'))];
}

export function objectName({ namespace, name }: ObjectMeta): string {
  return namespace ? `${namespace}/${name}` : name;
}
