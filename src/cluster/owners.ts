import { LRUCache } from 'lru-cache';
import type { Api } from '../client/api.ts';
import { hasCode, ifFound } from '../client/errors.ts';
import { type List, METADATA, METADATA_LIST } from '../client/list.ts';
import { type ApiPath, subPath } from '../client/paths.ts';
import type { KubeObject, ObjectMeta, OwnerReference } from '../kube/types.ts';
import { type ApiResource, discoverVersion, resourcePath } from './discovery.ts';

/** `unknown`: the kind is not served, or may not be read. */
type FoundOwner = { uid: string; terminating: boolean; finalizers: string[] } | 'absent' | 'unknown';

/** Looks up the object that now has an owner reference's kind and name, seen from a dependent in `namespace`. */
export type OwnerFinder = (reference: OwnerReference, namespace?: string) => Promise<FoundOwner>;

type ReadByName = (collection: ApiPath, name: string) => Promise<KubeObject | undefined>;

export function ownerFinder(api: Api): OwnerFinder {
  const find = finderWith(api, (collection, name) =>
    ifFound(api.json<KubeObject>({ path: subPath(collection, name), accept: METADATA })),
  );
  return (reference, namespace) =>
    find(reference, namespace).catch((error) => {
      if (hasCode(error, 403, 404, 500, 503)) return 'unknown';
      throw error;
    });
}

/** Whether a cluster-scoped object has owners and all are gone, so that the garbage collector wants to delete it. */
export async function ownersGone(api: Api, metadata: ObjectMeta, signal?: AbortSignal): Promise<boolean> {
  // With a list, because the server has no permission to get.
  const readByName: ReadByName = async (path, name) => {
    const query = { fieldSelector: `metadata.name=${name.replace(/[\\,=]/g, '\\$&')}` };
    return (await api.json<List<KubeObject>>({ path, query, accept: METADATA_LIST, signal })).items?.[0];
  };
  const find = finderWith(api, readByName, signal);
  const references = metadata.ownerReferences ?? [];
  for (const reference of references) {
    const owner = await find(reference);
    // The collector leaves an object alone whose owner it cannot look up.
    if (owner === 'unknown') return false;
    if (owner !== 'absent' && owner.uid === reference.uid && !owner.finalizers.includes('foregroundDeletion')) {
      return false;
    }
  }
  return references.length > 0;
}

function finderWith(api: Api, readByName: ReadByName, signal?: AbortSignal): OwnerFinder {
  const discovery = new LRUCache<string, ApiResource[]>({
    max: 100,
    ignoreFetchAbort: true,
    fetchMethod: (apiVersion) => discoverVersion(api, apiVersion, signal),
  });
  return async ({ apiVersion, kind, name }, namespace) => {
    const resource = (await discovery.fetch(apiVersion))?.find((served) => served.kind === kind);
    if (!resource || (resource.namespaced && !namespace)) return 'unknown';
    const owner = await readByName(resourcePath(resource, resource.namespaced ? namespace : undefined), name);
    if (!owner?.metadata.uid) return 'absent';
    const { uid, deletionTimestamp, finalizers = [] } = owner.metadata;
    return { uid, terminating: Boolean(deletionTimestamp), finalizers };
  };
}
