import pMap from 'p-map';
import { ApiError, hasCode, ifFound } from '../../client/errors.ts';
import { poll } from '../../client/poll.ts';
import { type Failure, refusalOf, retryConflicts } from '../../cluster/failures.ts';
import { getObject, replaceObject } from '../../cluster/objects.ts';
import { findVersion, objectName, readableVersions, usesConversionWebhook } from '../../kube/crd.ts';
import { parseExact } from '../../kube/documents/exact-json.ts';
import type { Crd, JsonObject, KubeObject } from '../../kube/types.ts';
import type { Location } from '../../schema/path.ts';
import { schemaAt } from '../../schema/structure.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { OBJECTS_FILE } from '../copy/format.ts';
import { type Copy, readObjects } from '../copy/open.ts';
import { alteredCause, noteAltered, notTaken } from '../restore/altered.ts';
import { isMarkedAltered } from '../restore/mark.ts';
import { objectFiles } from '../snapshots/format.ts';
import { lostLocations, type Narrowing, narrowingOf, pathNames } from './lost-values.ts';
import { type Merge, mergeFor } from './merge-object.ts';
import { type Merged, missingIn } from './merge-values.ts';
import type { Aftermath } from './round-trip.ts';
import { objectPath, writeValues } from './write-values.ts';

/** An API server takes up a new schema a moment after it has stored it, and prunes by the earlier one until then. */
const SCHEMA_PATIENCE_MS = 10_000;
const SCHEMA_POLL_MS = 250;

/** An update that lost or changed values. */
export interface LossyUpdate extends Aftermath {
  /** Where several hold an object, the first one counts. */
  copies: Copy[];
  saved: Crd;
  progress: Progress;
}

export interface MissingValues {
  /** How many objects lack a lost value, and at which paths. */
  objects: number;
  paths: string[];
  /** The live CRD drops values that the saved one kept. It may do so only on the next write. */
  stillPruned: boolean;
  /** A lost value stays away, because its field has been set to the default since, or a webhook has changed it. */
  staysAway: boolean;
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
  /** The version at which to read and write it now. */
  version: string;
  isMainFile: boolean;
  /** How the live CRD differs from the saved one, for this object. */
  now: Narrowing & { prunes: boolean };
  merge: Merge;
  named(locations: Location[]): string[];
}

interface Attempt {
  wrote: boolean;
  /** How the object compares with the snapshot afterwards. */
  after: Merged;
  /** The paths at which the cluster has put another value than the one written, in this run or an earlier one. */
  altered: string[];
}

export async function findMissingValues(update: LossyUpdate): Promise<MissingValues> {
  const objects = new Set<string>();
  const paths = new Set<string>();
  let stillPruned = false;
  let staysAway = false;
  await eachHarmed(update, 'comparing', async (harmed) => {
    const live = await readLive(update, harmed).catch(ifUnreadable);
    if (!live) return;
    const merged = live === 'unreadable' ? undefined : await harmed.merge(live);
    const missing = merged && missingIn(merged);
    staysAway ||= keepsAway(merged);
    if (!stillPruned && (await wouldErase(update, harmed, merged))) stillPruned = true;
    if (missing?.length === 0 || !canComeBack(harmed)) return;
    objects.add(objectName(harmed.saved.metadata));
    for (const path of harmed.named(missing ?? [])) paths.add(path);
  });
  return { objects: objects.size, paths: [...paths].sort(), stillPruned, staysAway };
}

function keepsAway(merged?: Merged): boolean {
  return merged !== undefined && (merged.reset.length > 0 || isMarkedAltered((merged.object as KubeObject).metadata));
}

/** What only another version shows comes back with the schema or not at all. */
function canComeBack({ isMainFile, now }: Harmed): boolean {
  return isMainFile || now.prunes;
}

function ifUnreadable(error: unknown): 'unreadable' {
  if (hasCode(error, 500) || error instanceof NotServed) return 'unreadable';
  throw error;
}

/** Whether the live CRD would lose the saved values, if they were written back now or at the object's next write. */
async function wouldErase({ api, live }: LossyUpdate, harmed: Harmed, merged?: Merged): Promise<boolean> {
  const { prunes, opaque, storedThroughWebhook } = harmed.now;
  if (prunes || !merged || (opaque.length > 0 && merged.returned.length > 0)) return true;
  if (!storedThroughWebhook) return false;
  // The answer to a dry run has been through the webhook and back. It leaves the status alone, so a missing one counts.
  const path = objectPath(live, harmed.version, harmed.saved.metadata);
  try {
    const answer = await replaceObject(api, path, merged.object, { dryRun: true });
    return (await harmed.merge(answer)).returned.length > 0;
  } catch (error) {
    if (error instanceof ApiError) return true;
    throw error;
  }
}

/** Writes the lost values into the live objects, and checks in each answer that they were stored. */
export async function returnValues(update: LossyUpdate): Promise<ReturnedValues> {
  const result: ReturnedValues = { written: 0, intact: 0, failures: [], notes: [] };
  const patientUntil = Date.now() + SCHEMA_PATIENCE_MS;
  await eachHarmed(update, 'returning values to', async (harmed) => {
    try {
      record(
        result,
        update.live,
        harmed,
        await returnTo(update, harmed, harmed.isMainFile ? patientUntil - Date.now() : 0),
      );
    } catch (error) {
      const cause = error instanceof NotServed ? error.message : refusalOf(error);
      result.failures.push({ object: objectName(harmed.saved.metadata), cause });
    }
  });
  return result;
}

function record(result: ReturnedValues, crd: Crd, harmed: Harmed, attempt?: Attempt): void {
  const object = objectName(harmed.saved.metadata);
  if (!attempt) {
    if (harmed.isMainFile) result.notes.push(`${object} has been deleted since, and is not brought back`);
    return;
  }
  if (attempt.altered.length > 0) {
    const remedy = 'remove those values and run this again';
    result.failures.push({
      object,
      cause: alteredCause(crd.metadata.name, harmed.saved.metadata, attempt.altered, remedy),
    });
    return;
  }
  const named = (locations: Location[]): string => harmed.named(locations).join(', ');
  const { returned: missing, overtaken, unplaced } = attempt.after;
  if (overtaken.length > 0) result.notes.push(`${object}: an edit made since is kept in place of ${named(overtaken)}`);
  if (unplaced.length > 0) {
    const cause = `${named(unplaced)} cannot be placed: the list was edited, and no item is clearly the saved one`;
    result.failures.push({ object, cause });
  }
  if (missing.length > 0) result.failures.push({ object, cause: `the API server did not keep ${named(missing)}` });
  else if (harmed.isMainFile && attempt.wrote) result.written++;
  else if (harmed.isMainFile && unplaced.length === 0) result.intact++;
}

async function eachHarmed(update: LossyUpdate, step: string, visit: (harmed: Harmed) => Promise<void>): Promise<void> {
  const { copies, saved: savedCrd, requested, live, progress } = update;
  const files = copies.flatMap((copy) =>
    Object.entries(objectFiles(copy.manifest)).map((entry) => [copy, ...entry] as const),
  );
  const seen = new Set<string>();
  for (const [copy, file, savedAt] of files) {
    const [then, now] = [narrowingOf(savedCrd, requested, savedAt), narrowingOf(savedCrd, live, savedAt)];
    const isMainFile = file === OBJECTS_FILE;
    const version = isMainFile ? writeVersion(live, copy) : savedAt;
    const schema = schemaAt(savedCrd, savedAt);
    const visitIfHarmed = async (saved: KubeObject): Promise<void> => {
      const key = `${file} ${objectName(saved.metadata)}`;
      if (seen.has(key)) return;
      seen.add(key);
      const merge = mergeFor(update, saved, then);
      if (!merge) return;
      const prunes = lostLocations(saved as JsonObject, now).length > 0;
      const named = (locations: Location[]): string[] => pathNames(schema, locations);
      await visit({ saved, version, isMainFile, now: { ...now, prunes }, merge, named });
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

/** Undefined if the object has been deleted. One that was created again in its place gets the values too. */
async function readLive({ api, live }: LossyUpdate, { version, saved }: Harmed): Promise<KubeObject | undefined> {
  if (!findVersion(live, version)?.served) throw new NotServed(`${version} is not served`);
  return ifFound(getObject(api, objectPath(live, version, saved.metadata)));
}

/** Undefined if the object has been deleted. */
async function returnTo(update: LossyUpdate, harmed: Harmed, patienceMs: number): Promise<Attempt | undefined> {
  let wrote = false;
  let altered: string[] = [];
  const write = async (): Promise<Merged | undefined> => {
    const live = await readLive(update, harmed);
    const merged = live && (await harmed.merge(live));
    if (!live || !merged || !harmed.isMainFile) return merged;
    const isDue = merged.returned.length > 0;
    wrote ||= isDue;
    const written = isDue ? await writeValues(update.api, update.live, merged) : live;
    // A value that was dropped needs no note, since every run misses it.
    const changed = notTaken(live, merged.object as KubeObject, written).filter(({ after }) => after !== undefined);
    const outcome = { lost: isDue ? changed.map(({ path }) => path) : [] };
    await noteAltered({ api: update.api, crd: update.live }, harmed.saved, written, outcome);
    altered = outcome.lost;
    return isDue ? harmed.merge(written) : merged;
  };
  let last: Promise<Merged | undefined> | undefined;
  for await (const _ of poll({ everyMs: SCHEMA_POLL_MS, patienceMs })) {
    last = retryConflicts(write);
    const isSettled = await last.then(
      (after) => !after?.returned.length,
      (error) => !hasCode(error, 400, 404, 422),
    );
    if (isSettled) break;
  }
  const after = await last;
  return after && { wrote, after, altered };
}
