import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { apiPath, collectionPath } from '../client/paths.ts';
import { pause } from '../client/poll.ts';
import { patchCrd, requireCrd } from '../cluster/crds.ts';
import { retryConflicts, retryWhileChecking } from '../cluster/failures.ts';
import { waitUntilServed } from '../cluster/serving.ts';
import { storageVersion, storedVersions } from '../kube/crd.ts';
import { inFlightUntil } from '../kube/late-writes.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { storageSwitches } from '../kube/storage-record.ts';
import type { Crd } from '../kube/types.ts';
import { type Pass, type PassOptions, rewriteAll } from './pass.ts';
import { entriesToMove } from './rewrite.ts';
import { addWriters, noteWriters, type Writers } from './writers.ts';

/** A change to the CRD voids a pass, and this many in a row mean that the changes are not going to stop. */
const MAX_PASSES = 3;

class CrdChanged extends Error {}

/** Rewrites the objects of a CRD that stores the new version. `storedVersions` changes only after a whole clean pass. */
export async function migrateCrd(job: PassOptions): Promise<Pass> {
  const { api, crd } = job;
  for (let current = crd, passes = 1; ; passes++) {
    try {
      return await migrateOnce({ ...job, crd: current });
    } catch (error) {
      if (!(error instanceof CrdChanged) || passes === MAX_PASSES) throw error;
      current = await requireCrd(api, crd.metadata.name);
      // Nobody has agreed to a rewrite at another version, or of another CRD's objects.
      if (current.metadata.uid !== crd.metadata.uid || storageVersion(current) !== storageVersion(crd)) throw error;
    }
  }
}

async function migrateOnce(job: PassOptions): Promise<Pass> {
  const { api, crd, progress } = job;
  const { name } = crd.metadata;
  progress(`preparing ${name}`, 0);
  await waitUntilServed(api, [name]);
  await outwaitWritesInFlight(job);
  // First, so that the evidence survives an interruption, and so that no object is older than this write to the CRD.
  await noteWriters(api, name, await findWriters(job));

  const pass = await rewriteAll({ ...job, crd: await requireUnchanged(api, crd) });
  if (pass.failures.length === 0 && storedVersions(crd).length > 1) {
    await retryWhileChecking(
      () => trimStoredVersions(api, crd),
      () => progress('waiting for the webhook', pass.rewritten),
    );
  }
  await noteWriters(api, name, pass.writers);
  return pass;
}

/** Such a write would store an object at the old version again. The time is the API server's, and so is the clock. */
async function outwaitWritesInFlight({ api, crd, progress }: PassOptions): Promise<void> {
  const until = inFlightUntil(storageSwitches(crd));
  const { headers } = (await api.stream({ path: apiPath`/version` })).resume();
  const waitMs = until - (Date.parse(headers.date ?? '') || Date.now());
  if (waitMs > 0)
    progress(`waiting ${Math.ceil(waitMs / 1000)} s for writes from before the storage version changed`, 0);
  await pause(waitMs);
}

async function findWriters(job: PassOptions): Promise<Writers> {
  const writers: Writers = new Map();
  for await (const { objects } of listPages(job.api, collectionPath(job.crd, job.version), { metadataOnly: true })) {
    for (const { metadata } of objects) addWriters(writers, entriesToMove(job, metadata));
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
