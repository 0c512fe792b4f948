import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { type ApiPath, collectionPath, subPath } from '../../client/paths.ts';
import { patchMetadata, replaceObject, replaceStatus } from '../../cluster/objects.ts';
import { findVersion } from '../../kube/crd.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../kube/types.ts';
import { versionOf } from '../loss.ts';
import type { Merged } from './merge-values.ts';

export function objectPath(crd: Crd, version: string, { namespace, name }: ObjectMeta): ApiPath {
  return subPath(collectionPath(crd, version, namespace), name);
}

export function hasStatusResource(crd: Crd, object: KubeObject): boolean {
  return findVersion(crd, versionOf(object))?.subresources?.status !== undefined;
}

/** Writes a live object into which saved values have been merged. Returns the API server's answer. */
export async function writeValues(api: Api, crd: Crd, merged: Merged): Promise<KubeObject> {
  let object = merged.object as KubeObject;
  const path = objectPath(crd, versionOf(object), object.metadata);
  const inStatus = hasStatusResource(crd, object) ? merged.returned.filter(([field]) => field === 'status').length : 0;
  if (inStatus < merged.returned.length) object = await replaceObject(api, path, object);
  if (inStatus > 0) object = await replaceStatus(api, path, { ...object.metadata, status: merged.object.status });
  // If this program went on owning the values, the next server-side apply to change one would conflict.
  const { resourceVersion, managedFields = [] } = object.metadata;
  const others = managedFields.filter(({ manager }) => manager !== FIELD_MANAGER);
  if (others.length === managedFields.length) return object;
  await patchMetadata(api, path, { resourceVersion, managedFields: others.length > 0 ? others : [{}] }).catch(
    (error: unknown) => hasCode(error, 409) || Promise.reject(error),
  );
  return object;
}
