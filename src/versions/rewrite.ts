import { type Api, MERGE_PATCH } from '../client/api.ts';
import { METADATA } from '../client/list.ts';
import { collectionPath, subPath } from '../client/paths.ts';
import { getObject } from '../cluster/objects.ts';
import { isAtVersion, servedVersions, storageVersion, storedVersions } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import { inFlightUntil, switchesAround } from '../kube/late-writes.ts';
import { FIELD_MANAGER, moveEntries } from '../kube/managed-fields.ts';
import { possiblyStoredAt, storageSwitches } from '../kube/storage-record.ts';
import type { Crd, KubeObject, ManagedFieldsEntry, ObjectMeta } from '../kube/types.ts';

export interface Rewriting {
  api: Api;
  crd: Crd;
  /** The version to write through. */
  version: string;
  /** The other versions whose managedFields entries stay as they are. */
  kept: string[];
  dryRun: boolean;
}

/** The field manager of an entry that is added to an object only to be taken away again. */
const TOUCH_MANAGER = `${FIELD_MANAGER}-touch`;

/** The managedFields entries that a rewrite relabels. */
export function entriesToMove({ version, kept }: Rewriting, { managedFields = [] }: ObjectMeta): ManagedFieldsEntry[] {
  const stays = (entry: ManagedFieldsEntry): boolean => [version, ...kept].some((name) => isAtVersion(entry, name));
  return managedFields.filter((entry) => !stays(entry) && entry.manager !== TOUCH_MANAGER);
}

/** Every version at which the server has to assume that the object may be stored. */
export function mayBeStoredAt(crd: Crd, metadata: ObjectMeta): string[] {
  const late = switchesAround(crd)(metadata).flatMap(({ from }) => from);
  return [...new Set([...possiblyStoredAt(crd)(metadata.resourceVersion), ...late])];
}

/**
 * The other versions at which the object may hold values. Somebody may have trimmed one from `storedVersions` too
 * early, so those at which it was written count too. One that was trimmed and is not served has been given up.
 */
export function formerVersions(job: Rewriting, metadata: ObjectMeta): string[] {
  const { crd, version, kept } = job;
  const served = servedVersions(crd);
  const wasWrittenAt = (name: string): boolean =>
    !kept.includes(name) && (metadata.managedFields?.some((entry) => isAtVersion(entry, name)) ?? true);
  const all = new Set([...mayBeStoredAt(crd, metadata), ...served.filter(wasWrittenAt)]);
  return [...all].filter((name) => name !== version && [...storedVersions(crd), ...served].includes(name));
}

export async function readMetadata(
  { api, crd, version }: Rewriting,
  { namespace, name }: ObjectMeta,
): Promise<ObjectMeta> {
  return (await getObject(api, subPath(collectionPath(crd, version, namespace), name))).metadata;
}

/** Has the API server store one object again. No field is sent, so no concurrent write can be undone. */
export async function rewrite(job: Rewriting, metadata: ObjectMeta): Promise<void> {
  const { crd, version, kept, dryRun } = job;
  const apiVersionOf = (name: string): string => `${crd.spec.group}/${name}`;
  const { managedFields = [] } = metadata;
  const own = managedFields.filter(({ manager }) => manager !== TOUCH_MANAGER);
  const entries = moveEntries(own, apiVersionOf(version), kept.map(apiVersionOf));
  const written = await write(job, metadata, jsonEqual(entries, managedFields) ? undefined : entries);
  if (!dryRun && mayBeStoredAt(crd, written).some((name) => name !== storageVersion(crd))) await touch(job, written);
}

/**
 * Shows the server that the object is at the storage version. That takes a new resourceVersion, and a time in
 * managedFields at which no write was in flight any more. The API server skips a write that changes nothing, or only a
 * time, so an entry is added and taken away again.
 */
async function touch(job: Rewriting, object: ObjectMeta): Promise<void> {
  const { crd, version } = job;
  const { managedFields = [] } = object;
  const fieldsV1 = { 'f:metadata': { 'f:annotations': { 'f:crd-keeper/touch': {} } } };
  const apiVersion = `${crd.spec.group}/${version}`;
  const added = { manager: TOUCH_MANAGER, operation: 'Update', apiVersion, fieldsType: 'FieldsV1', fieldsV1 } as const;
  const touched = await write(job, object, [...managedFields, added]);
  const time = new Date(inFlightUntil(storageSwitches(crd))).toISOString();
  const wasAround = switchesAround(crd)(touched).length > 0;
  const stamped = managedFields.map((entry, index) =>
    wasAround && index === managedFields.length - 1 ? { ...entry, time } : entry,
  );
  await write(job, touched, stamped);
}

/** Without `entries`, it is an empty patch, which the API server stores only if the object encodes to other bytes. */
async function write(job: Rewriting, object: ObjectMeta, entries?: ManagedFieldsEntry[]): Promise<ObjectMeta> {
  const { api, crd, version, dryRun } = job;
  const { namespace, name, resourceVersion } = object;
  // An empty list would leave managedFields as they are, and one empty entry clears them.
  const metadata = entries ? { resourceVersion, managedFields: entries.length > 0 ? entries : [{}] } : {};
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
