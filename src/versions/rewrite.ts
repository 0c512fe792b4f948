import type { Api } from '../client/api.ts';
import { ApiError } from '../client/errors.ts';
import { collectionPath, subPath } from '../client/paths.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { getObject } from '../cluster/objects.ts';
import { isAtVersion } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import { lostFields } from '../kube/lost-fields.ts';
import { FIELD_MANAGER, moveEntries } from '../kube/managed-fields.ts';
import type { Crd, KubeObject, ManagedFieldsEntry, ObjectMeta } from '../kube/types.ts';
import { type RewriteOptions, rewriteObject } from './rewrite-requests.ts';

export interface Rewriting {
  api: Api;
  crd: Crd;
  /** The version to write through. */
  version: string;
  /** Versions that may show fields which the write would erase. */
  compareWith: string[];
  dryRun: boolean;
  /** Whether the storage record shows an object with this resourceVersion to be at the storage version. */
  isProven(resourceVersion?: string): boolean;
}

/** `lost` holds the fields that the write would have erased. If there are any, it was not made. */
export type Rewritten = { lost: string[] } | { moved: ManagedFieldsEntry[] };

/** The field manager of an entry that is added to an object only to be taken away again. */
const TOUCH_MANAGER = `${FIELD_MANAGER}-touch`;

/** The managedFields entries that a rewrite through `version` relabels. */
export function entriesToMove({ managedFields = [] }: ObjectMeta, version: string): ManagedFieldsEntry[] {
  return managedFields.filter((entry) => !isAtVersion(entry, version) && entry.manager !== TOUCH_MANAGER);
}

/** Has the API server store one object again. No field is sent, so no concurrent write can be undone. */
export function rewrite(job: Rewriting, listed: ObjectMeta): Promise<Rewritten> {
  const { api, crd, version, compareWith, dryRun } = job;
  const read = (at: string): Promise<KubeObject> =>
    getObject(api, subPath(collectionPath(crd, at, listed.namespace), listed.name));
  const apiVersion = `${crd.spec.group}/${version}`;

  return retryConflicts(async (retry) => {
    const current = retry || compareWith.length > 0 ? await read(version) : { metadata: listed };
    const { resourceVersion, managedFields = [] } = current.metadata;
    for (const other of await Promise.all(compareWith.map(read))) {
      if (other.metadata.resourceVersion !== resourceVersion) throw new ApiError(409, { message: 'it keeps changing' });
      const lost = lostFields(other, current);
      if (lost.length > 0) return { lost: [...new Set(lost)] };
    }
    const own = managedFields.filter(({ manager }) => manager !== TOUCH_MANAGER);
    const entries = moveEntries(own, apiVersion);
    const metadata = jsonEqual(entries, managedFields) ? {} : withEntries(current.metadata, entries);
    await touchUnlessProven(job, await rewriteObject(api, crd, listed, { version, metadata, dryRun }));
    return { moved: entriesToMove(current.metadata, version) };
  });
}

/**
 * The API server skips a write that changes nothing, as for an object that is at the storage version already. Only a
 * new resourceVersion can show that to the server, and an entry that comes and goes gives one without leaving a trace.
 */
async function touchUnlessProven(
  { api, crd, version, dryRun, isProven }: Rewriting,
  object: ObjectMeta,
): Promise<void> {
  if (dryRun || isProven(object.resourceVersion)) return;
  const setEntries = (from: ObjectMeta, entries: ManagedFieldsEntry[]): Promise<ObjectMeta> =>
    rewriteObject(api, crd, object, { version, metadata: withEntries(from, entries), dryRun });
  const { managedFields = [] } = object;
  const touched = await setEntries(object, [...managedFields, touchEntry(`${crd.spec.group}/${version}`)]);
  await setEntries(touched, managedFields);
}

function withEntries({ resourceVersion }: ObjectMeta, entries: ManagedFieldsEntry[]): RewriteOptions['metadata'] {
  // An empty list would leave managedFields as they are, and one empty entry clears them.
  return { resourceVersion, managedFields: entries.length > 0 ? entries : [{}] };
}

function touchEntry(apiVersion: string): ManagedFieldsEntry {
  const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:crd-keeper/touch': {} } } };
  return { manager: TOUCH_MANAGER, operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1 };
}
