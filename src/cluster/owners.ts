import type { KubeObject, ObjectMeta, OwnerReference } from '../kube/types.ts';
import type { Api } from './api.ts';
import { apiVersionPath, discoverKinds } from './discovery.ts';
import { type List, METADATA_LIST } from './list.ts';
import { subPath } from './paths.ts';

/** Whether a cluster-scoped object has owners and all are gone, so that the garbage collector wants to delete it. */
export async function ownersGone(api: Api, metadata: ObjectMeta, signal?: AbortSignal): Promise<boolean> {
  const owners = metadata.ownerReferences ?? [];
  for (const owner of owners) if (!(await isGone(api, owner, signal))) return false;
  return owners.length > 0;
}

async function isGone(api: Api, owner: OwnerReference, signal?: AbortSignal): Promise<boolean> {
  const base = apiVersionPath(owner.apiVersion);
  const resource = (await discoverKinds(api, base, signal)).get(owner.kind);
  // The collector leaves an object alone whose owner it cannot look up.
  if (!resource || resource.namespaced) return false;
  // A list, because the guard may not `get`.
  const { items } = await api.json<List<KubeObject>>({
    path: subPath(base, resource.name),
    query: { fieldSelector: `metadata.name=${owner.name.replace(/[\\,=]/g, '\\$&')}` },
    accept: METADATA_LIST,
    signal,
  });
  const live = items?.find(({ metadata }) => metadata.uid === owner.uid);
  return !live || (live.metadata.finalizers ?? []).includes('foregroundDeletion');
}
