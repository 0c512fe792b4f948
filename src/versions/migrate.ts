import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { collectionPath } from '../client/paths.ts';
import { pause } from '../client/poll.ts';
import { patchCrd, requireCrd } from '../cluster/crds.ts';
import { type Failure, retryConflicts, retryWhileChecking } from '../cluster/failures.ts';
import { waitUntilServed } from '../cluster/serving.ts';
import { hiddenVersions, mayLoseFields, richerVersions } from '../impact/stored-fields.ts';
import { readableVersions, storageVersion, storedVersions } from '../kube/crd.ts';
import { inFlightUntil } from '../kube/late-writes.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { possiblyStoredAt, storageSwitches } from '../kube/storage-record.ts';
import type { Crd } from '../kube/types.ts';
import type { Progress } from '../util/progress.ts';
import { rewriteAll } from './pass.ts';
import { entriesToMove } from './rewrite.ts';
import { addWriters, noteWriters, type Writers } from './writers.ts';

/** A change to the CRD voids a pass, and this many in a row mean that the changes are not going to stop. */
const MAX_PASSES = 3;

export interface MigrateOptions {
  dryRun: boolean;
  /** Also rewrite objects that have fields which the storage version lacks. */
  dropFields: boolean;
  progress: Progress;
}

export interface Migration {
  crd: string;
  storageVersion: string;
  rewritten: number;
  /** The field managers whose entries were at another version. */
  movedManagers: string[];
  failures: Failure[];
  storedVersions: { before: string[]; after: string[] };
  /** Why this CRD, among several, could not be migrated. */
  error?: string;
}

class CrdChanged extends Error {}

/** Every step can be repeated, and `storedVersions` changes only after a whole clean pass. */
export async function migrate(api: Api, name: string, options: MigrateOptions): Promise<Migration> {
  const crd = await requireCrd(api, name);
  for (let current = crd, passes = 1; ; passes++) {
    try {
      return await migrateOnce(api, current, options);
    } catch (error) {
      if (!(error instanceof CrdChanged) || passes === MAX_PASSES) throw error;
      current = await requireCrd(api, name);
      // Nobody has agreed to a rewrite at another version, or of another CRD's objects.
      if (current.metadata.uid !== crd.metadata.uid || storageVersion(current) !== storageVersion(crd)) throw error;
    }
  }
}

async function migrateOnce(api: Api, crd: Crd, { dryRun, dropFields, progress }: MigrateOptions): Promise<Migration> {
  const { name } = crd.metadata;
  const [storage, version] = [storageVersion(crd), migrationVersion(crd)];
  await waitUntilServed(api, [name]);
  if (!dropFields) await refuseHiddenFields(api, crd, version);
  if (!dryRun) {
    progress(`preparing ${name}`, 0);
    // First, so that the evidence survives an interruption, and so that no object is older than this write to the CRD.
    await noteWriters(api, name, await findWriters(api, crd, version));
    await pause(inFlightUntil(storageSwitches(crd)) - Date.now());
  }

  const storedAt = possiblyStoredAt(await requireUnchanged(api, crd));
  const isProven = (resourceVersion?: string): boolean => storedAt(resourceVersion).every((at) => at === storage);
  const compareWith = dropFields ? [] : richerVersions(crd, version);
  const job = { api, crd, version, compareWith, dryRun, isProven };
  const { rewritten, writers, failures } = await rewriteAll(job, progress);

  const before = storedVersions(crd);
  const after = failures.length === 0 ? [storage] : before;
  if (after.length < before.length && !dryRun) {
    await retryWhileChecking(
      () => trimStoredVersions(api, crd),
      () => progress('waiting for the webhook', rewritten),
    );
  }
  if (!dryRun) await noteWriters(api, name, writers);
  const movedManagers = [...new Set([...writers.values()].flatMap((managers) => [...managers]))].sort();
  return { crd: name, storageVersion: storage, rewritten, movedManagers, failures, storedVersions: { before, after } };
}

/** The version to write through. Throws if the CRD cannot be migrated. */
function migrationVersion(crd: Crd): string {
  const { name, deletionTimestamp } = crd.metadata;
  if (deletionTimestamp) throw new Error(`${name} is being deleted`);
  const storage = storageVersion(crd);
  const version = readableVersions(crd).find((served) => !mayLoseFields(crd, storage, served));
  if (!version) throw new Error(`${name} does not serve its storage version: set served: true on ${storage} first`);
  return version;
}

async function refuseHiddenFields(api: Api, crd: Crd, version: string): Promise<void> {
  const hidden = hiddenVersions(crd, version).join(', ');
  if (!hidden) return;
  for await (const { objects } of listPages(api, collectionPath(crd, version), { metadataOnly: true })) {
    if (objects.length === 0) continue;
    throw new Error(
      `objects of ${crd.metadata.name} may be stored at ${hidden} with fields that ${version} lacks, and a rewrite would erase them unseen: serve ${hidden} again, or pass --drop-fields`,
    );
  }
}

async function findWriters(api: Api, crd: Crd, version: string): Promise<Writers> {
  const writers: Writers = new Map();
  for await (const { objects } of listPages(api, collectionPath(crd, version), { metadataOnly: true })) {
    for (const { metadata } of objects) addWriters(writers, entriesToMove(metadata, version));
  }
  return writers;
}

/** The CRD as it now is. The storage version may have moved and moved back, so any change to the spec is too much. */
async function requireUnchanged(api: Api, { metadata: { name, uid, generation } }: Crd): Promise<Crd> {
  const live = await requireCrd(api, name);
  if (live.metadata.uid === uid && live.metadata.generation === generation) return live;
  throw new CrdChanged(`${name} changed during the migration, so status.storedVersions is as it was: run this again`);
}

function trimStoredVersions(api: Api, crd: Crd): Promise<Crd> {
  return retryConflicts(async () => {
    const { name, resourceVersion } = (await requireUnchanged(api, crd)).metadata;
    const patch = { metadata: { resourceVersion }, status: { storedVersions: [storageVersion(crd)] } };
    return patchCrd(api, name, patch, { subresource: 'status', fieldManager: FIELD_MANAGER });
  });
}
