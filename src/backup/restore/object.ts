import { isDeepStrictEqual } from 'node:util';
import { type Api, type ApiRequest, JSON_PATCH, MERGE_PATCH } from '../../cluster/api.ts';
import { ApiError, hasCode, ifFound } from '../../cluster/errors.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { type ApiPath, collectionPath, subPath } from '../../cluster/paths.ts';
import { findVersion } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import { FIELD_MANAGER, moveEntries } from '../../kube/managed-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../kube/types.ts';
import { missingReferences, type Owners } from './owners.ts';

/**
 * An object takes up to three writes. It carries this annotation from the first to the last, so that a later run can
 * tell an object that is half restored from one that is someone else's.
 */
export const UNFINISHED_ANNOTATION = 'crd-keeper/restoring';

export interface Target {
  api: Api;
  /** The live CRD, and the version at which the objects were saved. */
  crd: Crd;
  version: string;
  overwrite: boolean;
  dryRun: boolean;
}

type Metadata = ObjectMeta & { generateName?: string };

export type Result = 'restored' | 'unchanged' | 'kept';

/** With `finish` false the object is left marked, for a later call that knows all of its owners. */
export async function restoreObject(
  target: Target,
  saved: KubeObject,
  owners: Owners,
  finish: boolean,
): Promise<Result> {
  let live = await create(target, saved, owners);
  return retryConflicts(async (retry) => {
    if (retry || !live) live = await readLive(target, saved);
    if (!isUnfinished(live, saved)) {
      if (isDeepStrictEqual(contentOf(target, live), contentOf(target, saved))) return 'unchanged';
      if (!target.overwrite) return 'kept';
      live = await overwrite(target, saved, live);
    }
    if (target.dryRun) return 'restored';
    live = await writeStatus(target, saved, live);
    if (finish) await writeMetadata(target, live, owners);
    return 'restored';
  });
}

async function send({ api, dryRun }: Target, request: ApiRequest & { body?: object }): Promise<KubeObject> {
  // Strict, so that a field which the live CRD lacks is an error rather than silently dropped.
  const query = { fieldManager: FIELD_MANAGER, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined };
  return parseExact(await api.text(request.body ? { ...request, query, body: stringifyExact(request.body) } : request));
}

async function readLive(target: Target, saved: KubeObject): Promise<KubeObject> {
  const live = await send(target, { path: pathOf(target, saved) });
  if (live.metadata.deletionTimestamp) throw new ApiError(410, { message: 'the one in the cluster is being deleted' });
  return live;
}

function pathOf({ crd, version }: Target, { metadata }: KubeObject): ApiPath {
  return subPath(collectionPath(crd, version, metadata.namespace), metadata.name);
}

export function isUnfinished(live: { metadata: ObjectMeta }, saved: { metadata: ObjectMeta }): boolean {
  return live.metadata.annotations?.[UNFINISHED_ANNOTATION] === saved.metadata.uid;
}

function hasStatusResource({ crd, version }: Target): boolean {
  return findVersion(crd, version)?.subresources?.status !== undefined;
}

/** What an object's author set, as opposed to its controller or the API server. */
function contentOf(target: Target, { metadata, status, ...content }: KubeObject): object {
  const { labels, annotations } = metadata;
  return { content, labels, annotations, status: hasStatusResource(target) ? undefined : status };
}

function markedMetadata({ metadata }: { metadata: Metadata }): Metadata {
  const { name, generateName, namespace, uid = '', labels, annotations, finalizers } = metadata;
  return {
    name,
    generateName,
    namespace,
    labels,
    annotations: { ...annotations, [UNFINISHED_ANNOTATION]: uid },
    // These two tell the garbage collector how to finish a delete that is now undone.
    finalizers: finalizers?.filter((finalizer) => !['orphan', 'foregroundDeletion'].includes(finalizer)),
  };
}

/** Without a status that goes separately, so that a fault in it does not cost the rest of the object. */
function bodyOf(target: Target, saved: KubeObject, metadata: ObjectMeta): KubeObject {
  return { ...saved, metadata, ...(hasStatusResource(target) && { status: undefined }) };
}

/** Undefined if the object exists. */
async function create(target: Target, saved: KubeObject, owners: Owners): Promise<KubeObject | undefined> {
  const path = collectionPath(target.crd, target.version, saved.metadata.namespace);
  const body = bodyOf(target, saved, { ...markedMetadata(saved), ownerReferences: owners.references });
  try {
    return await send(target, { method: 'POST', path, body });
  } catch (error) {
    // Validation, admission and quota all come before the test for a duplicate.
    if (hasCode(error, 409)) return undefined;
    if (hasCode(error, 400, 403, 422) && (await ifFound(send(target, { path: pathOf(target, saved) }))))
      return undefined;
    throw error;
  }
}

function overwrite(target: Target, saved: KubeObject, live: KubeObject): Promise<KubeObject> {
  const { labels, annotations } = markedMetadata(saved);
  // One empty entry clears the managers, so that the saved ones can take their place and the status counts as unwritten.
  const metadata = { ...live.metadata, labels, annotations, managedFields: [{}] };
  return send(target, { method: 'PUT', path: pathOf(target, saved), body: bodyOf(target, saved, metadata) });
}

async function writeStatus(target: Target, saved: KubeObject, live: KubeObject): Promise<KubeObject> {
  // If a controller has reported on the new object already, its status is the truer one.
  const written = live.metadata.managedFields?.some(({ subresource }) => subresource === 'status');
  if (!hasStatusResource(target) || saved.status === undefined || written) return live;
  const body = [
    { op: 'replace', path: '/metadata/resourceVersion', value: live.metadata.resourceVersion },
    { op: 'add', path: '/status', value: saved.status },
  ];
  return send(target, {
    method: 'PATCH',
    path: subPath(pathOf(target, saved), 'status'),
    contentType: JSON_PATCH,
    body,
  });
}

/** A create makes its sender the manager of every field, so the saved managers can only be put back afterwards. */
async function writeMetadata(target: Target, live: KubeObject, owners: Owners): Promise<void> {
  const { crd } = target;
  const { resourceVersion, ownerReferences = [], managedFields = [] } = live.metadata;
  const missing = missingReferences(owners, live.metadata);
  const entries = moveEntries(
    [...owners.managedFields, ...managedFields.filter(({ manager }) => manager !== FIELD_MANAGER)],
    live.apiVersion,
    crd.spec.versions.map(({ name }) => `${crd.spec.group}/${name}`),
  );
  const metadata = {
    resourceVersion,
    annotations: { [UNFINISHED_ANNOTATION]: null },
    ...(missing.length > 0 && { ownerReferences: [...ownerReferences, ...missing] }),
    ...(entries.length > 0 && { managedFields: entries }),
  };
  await send(target, { method: 'PATCH', path: pathOf(target, live), contentType: MERGE_PATCH, body: { metadata } });
}
