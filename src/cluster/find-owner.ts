import { LRUCache } from 'lru-cache';
import type { KubeObject, OwnerReference } from '../kube/types.ts';
import type { Api } from './api.ts';
import { apiVersionPath, discoverKinds, type Resource } from './discovery.ts';
import { hasCode, ifFound } from './errors.ts';
import { METADATA } from './list.ts';
import { type ApiPath, subPath } from './paths.ts';

/** `unknown`: the kind is not served, or may not be read. */
type Owner = { uid: string; terminating: boolean } | 'absent' | 'unknown';

/** Looks up the object that now has an owner reference's kind and name, seen from a dependent in `namespace`. */
export type OwnerFinder = (reference: OwnerReference, namespace?: string) => Promise<Owner>;

export function ownerFinder(api: Api): OwnerFinder {
  const discovery = new LRUCache<ApiPath, Map<string, Resource>>({
    max: 100,
    ignoreFetchAbort: true,
    fetchMethod: (path) => discoverKinds(api, path),
  });
  const find: OwnerFinder = async ({ apiVersion, kind, name }, namespace) => {
    const base = apiVersionPath(apiVersion);
    const resource = (await discovery.fetch(base))?.get(kind);
    if (!resource || (resource.namespaced && !namespace)) return 'unknown';
    const scope = resource.namespaced && namespace ? ['namespaces', namespace] : [];
    const path = subPath(base, ...scope, resource.name, name);
    const metadata = (await ifFound(api.json<KubeObject>({ path, accept: METADATA })))?.metadata;
    return metadata?.uid ? { uid: metadata.uid, terminating: Boolean(metadata.deletionTimestamp) } : 'absent';
  };
  return (reference, namespace) =>
    find(reference, namespace).catch((error) => {
      if (hasCode(error, 403, 404, 500, 503)) return 'unknown';
      throw error;
    });
}
