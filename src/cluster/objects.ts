import { type Api, type ApiRequest, JSON_PATCH, MERGE_PATCH } from '../client/api.ts';
import { hasCode, ifFound } from '../client/errors.ts';
import { listPages, METADATA } from '../client/list.ts';
import { type ApiPath, apiPath, subPath } from '../client/paths.ts';
import { parseExact, stringifyExact } from '../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import type { KubeObject, ObjectMeta } from '../kube/types.ts';

export interface ObjectWriteOptions {
  dryRun?: boolean;
  fieldManager?: string;
  /** Strict by default, so that a field which the schema lacks is an error rather than silently dropped. */
  fieldValidation?: 'Strict' | 'Warn';
}

/** An integer beyond 2^53 is a bigint, here and in what the writes below send and return. */
export async function getObject(api: Api, path: ApiPath): Promise<KubeObject> {
  return parseExact(await api.text({ path }));
}

export async function findMetadata(api: Api, path: ApiPath): Promise<ObjectMeta | undefined> {
  return (await ifFound(api.json<KubeObject>({ path, accept: METADATA })))?.metadata;
}

/** What `pick` takes from each object's metadata, for a whole collection. */
export async function listMetadata<T>(api: Api, path: ApiPath, pick: (metadata: ObjectMeta) => T): Promise<T[]> {
  const picked: T[] = [];
  for await (const { objects } of listPages(api, path, { metadataOnly: true })) {
    for (const { metadata } of objects) picked.push(pick(metadata));
  }
  return picked;
}

export function createObject<T = KubeObject>(
  api: Api,
  collection: ApiPath,
  body: object,
  options?: ObjectWriteOptions,
): Promise<T> {
  return write(api, { method: 'POST', path: collection }, body, options);
}

export function replaceObject(
  api: Api,
  path: ApiPath,
  body: object,
  options?: ObjectWriteOptions,
): Promise<KubeObject> {
  return write(api, { method: 'PUT', path }, body, options);
}

/** Replaces the whole status, through the subresource, if the object is still at `resourceVersion`. */
export function replaceStatus(
  api: Api,
  path: ApiPath,
  { resourceVersion, status }: { resourceVersion?: string; status: unknown },
): Promise<KubeObject> {
  const patch = [
    { op: 'replace', path: '/metadata/resourceVersion', value: resourceVersion },
    { op: 'add', path: '/status', value: status },
  ];
  return write(api, { method: 'PATCH', path: subPath(path, 'status'), contentType: JSON_PATCH }, patch);
}

/** A JSON merge patch. Only metadata comes back, so the data of a Secret is never read. */
export async function patchMetadata(
  api: Api,
  path: ApiPath,
  metadata: object,
  options?: ObjectWriteOptions,
): Promise<void> {
  await write(api, { method: 'PATCH', path, contentType: MERGE_PATCH, accept: METADATA }, { metadata }, options);
}

/** The same, with the whole object in the answer. */
export function patchObjectMetadata(api: Api, path: ApiPath, metadata: object): Promise<KubeObject> {
  return write(api, { method: 'PATCH', path, contentType: MERGE_PATCH }, { metadata });
}

/** Returns false if the namespace exists already. */
export async function createNamespace(api: Api, name: string, options?: ObjectWriteOptions): Promise<boolean> {
  try {
    await createObject(api, apiPath`/api/v1/namespaces`, { metadata: { name } }, options);
    return true;
  } catch (error) {
    if (hasCode(error, 409)) return false;
    throw error;
  }
}

async function write<T>(api: Api, request: ApiRequest, body: object, options: ObjectWriteOptions = {}): Promise<T> {
  const { dryRun, fieldManager = FIELD_MANAGER, fieldValidation = 'Strict' } = options;
  const query = { fieldManager, fieldValidation, dryRun: dryRun ? 'All' : undefined };
  return parseExact(await api.text({ ...request, query, body: stringifyExact(body) }));
}
