import { type Api, MERGE_PATCH } from '../client/api.ts';
import { METADATA } from '../client/list.ts';
import { collectionPath, subPath } from '../client/paths.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';

export interface RewriteOptions {
  /** The version to write through. */
  version: string;
  /** The only part of the object that is sent. */
  metadata: Pick<ObjectMeta, 'resourceVersion' | 'managedFields'>;
  dryRun: boolean;
}

/** Has the API server encode an object again, and store it if that gives other bytes. Returns its metadata. */
export async function rewriteObject(
  api: Api,
  crd: Crd,
  { namespace, name }: ObjectMeta,
  { version, metadata, dryRun }: RewriteOptions,
): Promise<ObjectMeta> {
  const written = await api.json<KubeObject>({
    method: 'PATCH',
    path: subPath(collectionPath(crd, version, namespace), name),
    contentType: MERGE_PATCH,
    accept: METADATA,
    query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
    body: { metadata },
  });
  return written.metadata;
}
