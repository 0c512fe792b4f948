import { type Api, MERGE_PATCH } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { apiPath, corePath, subPath } from '../client/paths.ts';
import type { KubeObject, ObjectMeta } from '../kube/types.ts';

/** The metadata of the objects in which Helm stores revisions, in one namespace or in all. */
export async function listHelmRecords(
  api: Api,
  driver: 'secrets' | 'configmaps',
  namespace?: string,
): Promise<ObjectMeta[]> {
  const path = namespace ? corePath(namespace, driver) : apiPath`/api/v1/${driver}`;
  const records: ObjectMeta[] = [];
  for await (const { objects } of listPages(api, path, {
    metadataOnly: true,
    query: { labelSelector: 'owner=helm' },
  })) {
    records.push(...objects.map(({ metadata }) => metadata));
  }
  return records;
}

export function getHelmSecret(api: Api, namespace: string, name: string): Promise<KubeObject> {
  return api.json({ path: subPath(corePath(namespace, 'secrets'), name) });
}

/** Replaces the stored release. Rejects with 409 if the Secret has been written since `metadata` was read. */
export async function patchHelmSecret(api: Api, metadata: ObjectMeta, release: string): Promise<void> {
  const { namespace = '', name, resourceVersion } = metadata;
  await api.text({
    method: 'PATCH',
    path: subPath(corePath(namespace, 'secrets'), name),
    contentType: MERGE_PATCH,
    body: { metadata: { resourceVersion }, data: { release } },
  });
}
