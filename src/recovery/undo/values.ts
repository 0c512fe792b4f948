import { setTimeout as sleep } from 'node:timers/promises';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { hasCode, ifFound } from '../../client/errors.ts';
import { type ApiPath, collectionPath, subPath } from '../../client/paths.ts';
import { type Failure, refusalOf, retryConflicts } from '../../cluster/failures.ts';
import { getObject, patchMetadata, replaceObject, replaceStatus } from '../../cluster/objects.ts';
import { findVersion, objectName, readableVersions, usesConversionWebhook } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { Crd, JsonObject, KubeObject } from '../../kube/types.ts';
import { formatPath, type Location } from '../../schema/path.ts';
import { pathOf, schemaAt } from '../../schema/structure.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { OBJECTS_FILE } from '../copy/format.ts';
import { type Copy, readObjects } from '../copy/open.ts';
import { objectFiles } from '../snapshots/format.ts';
import { lostLocations, narrowingOf } from './lost-values.ts';
import { type Merged, mergeValues } from './merge-values.ts';

/** An API server takes up a new schema a moment after it has stored it, and prunes by the earlier one until then. */
const SCHEMA_PATIENCE_MS = 10_000;
const SCHEMA_POLL_MS = 250;

/** An update that lost values. */
export interface LossyUpdate {
  api: Api;
  copy: Copy;
  saved: Crd;
  requested: Crd;
  live: Crd;
}

export interface MissingValues {
  /** How many objects lack a lost value, and at which paths. */
  objects: number;
  paths: string[];
  /** The live CRD drops values that the saved one kept. It may do so only on the next write. */
  stillPruned: boolean;
}

export interface ReturnedValues {
  /** Objects that were written, and those that showed their values again with no write. */
  written: number;
  intact: number;
  failures: Failure[];
  notes: string[];
}

/** A saved object that the update may have harmed. */
interface Harmed {
  saved: KubeObject;
  /** The version at which it was saved, and the one at which to read and write it now. */
  savedAt: string;
  version: string;
  isMainFile: boolean;
  stillPruned: boolean;
  /** The live CRD still differs from the saved one behind a conversion webhook. */
  stillOpaque: boolean;
  merge(live: KubeObject): Merged;
}

interface Attempt {
  wrote: boolean;
  /** How the object compares with the snapshot afterwards. */
  after: Merged;
}

export async function findMissingValues(update: LossyUpdate, progress: Progress): Promise<MissingValues> {
  const objects = new Set<string>();
  const paths = new Set<string>();
  let stillPruned = false;
  await eachHarmed(update, 'comparing', progress, async (harmed) => {
    const live = await readLive(update, harmed).catch((error: unknown) => {
      if (hasCode(error, 500) || error instanceof NotServed) return 'unreadable' as const;
      throw error;
    });
    if (!live) return;
    const returned = live === 'unreadable' ? undefined : harmed.merge(live).returned;
    const isMissing = returned?.length !== 0;
    stillPruned ||= harmed.stillPruned || !returned || (harmed.stillOpaque && isMissing);
    // What only another version shows comes back with the schema or not at all.
    if (!isMissing || !(harmed.isMainFile || harmed.stillPruned)) return;
    objects.add(objectName(harmed.saved.metadata));
    for (const path of pathsOf(update, harmed, returned ?? [])) paths.add(path);
  });
  return { objects: objects.size, paths: [...paths].sort(), stillPruned };
}

/** Writes the lost values into the live objects, and checks in each answer that they were stored. */
export async function returnValues(update: LossyUpdate, progress: Progress): Promise<ReturnedValues> {
  const result: ReturnedValues = { written: 0, intact: 0, failures: [], notes: [] };
  const patientUntil = Date.now() + SCHEMA_PATIENCE_MS;
  await eachHarmed(update, 'returning values to', progress, async (harmed) => {
    try {
      record(result, update, harmed, await returnTo(update, harmed, patientUntil));
    } catch (error) {
      const cause = error instanceof NotServed ? error.message : refusalOf(error);
      result.failures.push({ object: objectName(harmed.saved.metadata), cause });
    }
  });
  return result;
}

function record(result: ReturnedValues, update: LossyUpdate, harmed: Harmed, attempt?: Attempt): void {
  const object = objectName(harmed.saved.metadata);
  if (!attempt) {
    if (harmed.isMainFile) result.notes.push(`${object} has been deleted since, and is not brought back`);
    return;
  }
  const named = (locations: Location[]): string => pathsOf(update, harmed, locations).join(', ');
  const { returned: missing, overtaken } = attempt.after;
  if (overtaken.length > 0) result.notes.push(`${object}: an edit made since is kept in place of ${named(overtaken)}`);
  if (missing.length > 0) result.failures.push({ object, cause: `the API server did not keep ${named(missing)}` });
  else if (harmed.isMainFile) result[attempt.wrote ? 'written' : 'intact']++;
}

async function eachHarmed(
  { copy, saved: savedCrd, requested, live }: LossyUpdate,
  step: string,
  progress: Progress,
  visit: (harmed: Harmed) => Promise<void>,
): Promise<void> {
  for (const [file, savedAt] of Object.entries(objectFiles(copy.manifest))) {
    const [then, now] = [narrowingOf(savedCrd, requested, savedAt), narrowingOf(savedCrd, live, savedAt)];
    const isMainFile = file === OBJECTS_FILE;
    const version = isMainFile ? writeVersion(live, copy) : savedAt;
    const visitIfHarmed = async (saved: KubeObject): Promise<void> => {
      const lost = then.opaque ? 'anything' : lostLocations(saved as JsonObject, then);
      if (lost.length === 0) return;
      const stillPruned = lostLocations(saved as JsonObject, now).length > 0;
      const merge = (object: KubeObject): Merged =>
        mergeValues(saved as JsonObject, object as JsonObject, lost, schemaAt(savedCrd, savedAt));
      await visit({ saved, savedAt, version, isMainFile, stillPruned, stillOpaque: now.opaque, merge });
    };
    let done = 0;
    for await (const page of readObjects(copy, parseExact, file)) {
      await pMap(page, visitIfHarmed, { concurrency: CONCURRENCY });
      done += page.length;
      progress(`${step} ${copy.manifest.crd}`, done, copy.manifest.objects);
    }
  }
}

/** With no conversion webhook, a write through any version but the stored one would drop the fields that it lacks. */
export function writeVersion(live: Crd, { manifest }: Copy): string {
  return usesConversionWebhook(live) ? manifest.version : (readableVersions(live)[0] ?? manifest.version);
}

class NotServed extends Error {}

/** Undefined if the object has been deleted, even if another has taken its name. */
async function readLive({ api, saved, live }: LossyUpdate, harmed: Harmed): Promise<KubeObject | undefined> {
  if (!findVersion(live, harmed.version)?.served) throw new NotServed(`${harmed.version} is not served`);
  const object = await ifFound(getObject(api, objectPath(live, harmed)));
  // After a restore of the whole CRD, every object has a new uid.
  const isAnother = saved.metadata.uid === live.metadata.uid && object?.metadata.uid !== harmed.saved.metadata.uid;
  return isAnother ? undefined : object;
}

/** Undefined if the object has been deleted. */
async function returnTo(update: LossyUpdate, harmed: Harmed, patientUntil: number): Promise<Attempt | undefined> {
  let wrote = false;
  for (;;) {
    const isPatient = harmed.isMainFile && Date.now() < patientUntil;
    try {
      const after = await retryConflicts(async () => {
        const live = await readLive(update, harmed);
        const merged = live && harmed.merge(live);
        if (!merged?.returned.length || !harmed.isMainFile) return merged;
        wrote = true;
        return harmed.merge(await write(update, harmed, merged));
      });
      if (!after?.returned.length || !isPatient) return after && { wrote, after };
    } catch (error) {
      if (!isPatient || !hasCode(error, 400, 404, 422)) throw error;
    }
    await sleep(SCHEMA_POLL_MS);
  }
}

async function write({ api, live: crd }: LossyUpdate, harmed: Harmed, merged: Merged): Promise<KubeObject> {
  const path = objectPath(crd, harmed);
  const hasStatusResource = findVersion(crd, harmed.version)?.subresources?.status !== undefined;
  const inStatus = hasStatusResource ? merged.returned.filter(([field]) => field === 'status').length : 0;
  let object = merged.object as KubeObject;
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

function objectPath(crd: Crd, { version, saved: { metadata } }: Harmed): ApiPath {
  return subPath(collectionPath(crd, version, metadata.namespace), metadata.name);
}

function pathsOf({ saved }: LossyUpdate, { savedAt }: Harmed, locations: Location[]): string[] {
  const schema = schemaAt(saved, savedAt);
  return [...new Set(locations.flatMap((location) => formatPath(pathOf(schema, location)) ?? []))];
}
