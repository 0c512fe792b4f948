import { parseExact, stringifyExact } from '../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { type Api, MERGE_PATCH } from './api.ts';
import { type ApiPath, collectionPath, subPath } from './paths.ts';

const query = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict' };

function pathOf(crd: Crd, version: string, { namespace, name }: ObjectMeta): ApiPath {
  return subPath(collectionPath(crd, version.split('/').at(-1) ?? '', namespace), name);
}

export async function getObject(api: Api, crd: Crd, version: string, metadata: ObjectMeta): Promise<KubeObject> {
  return parseExact(await api.text({ path: pathOf(crd, version, metadata) }));
}

export async function replaceObject(
  api: Api,
  crd: Crd,
  object: KubeObject,
  { subresource }: { subresource?: 'status' } = {},
): Promise<KubeObject> {
  const path = subPath(pathOf(crd, object.apiVersion, object.metadata), ...(subresource ? [subresource] : []));
  return parseExact(await api.text({ method: 'PUT', path, query, body: stringifyExact(object) }));
}

export async function patchObject(api: Api, crd: Crd, object: KubeObject, body: object): Promise<KubeObject> {
  const path = pathOf(crd, object.apiVersion, object.metadata);
  return parseExact(await api.text({ method: 'PATCH', path, query, contentType: MERGE_PATCH, body }));
}
