import pMap from 'p-map';
import { type Api, MERGE_PATCH } from '../../cluster/api.ts';
import { requireCrd } from '../../cluster/crds.ts';
import { hasCode } from '../../cluster/errors.ts';
import { type Failure, refusalOf, retryConflicts, retryWhileChecking } from '../../cluster/failures.ts';
import { listPages } from '../../cluster/list.ts';
import { collectionPath, crdPath, subPath } from '../../cluster/paths.ts';
import { waitUntilServed } from '../../cluster/serving.ts';
import { hiddenVersions, mayLoseFields, richerVersions } from '../../impact/stored-fields.ts';
import { objectName, readableVersions, storageVersion, storedVersions } from '../../kube/crd.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { type Rewriting, rewrite } from './rewrite.ts';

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

/** Keeps no state: every step can be repeated, and `storedVersions` changes only after a whole clean pass. */
export async function migrate(api: Api, crd: Crd, options: MigrateOptions): Promise<Migration> {
  const { dryRun, dropFields, progress } = options;
  const { name } = crd.metadata;
  const version = migrationVersion(crd);
  await waitUntilServed(api, [name]);
  if (!dropFields) await refuseHiddenFields(api, crd, version);
  const compareWith = dropFields ? [] : richerVersions(crd, version);
  const pass = await rewriteAll({ api, crd, version, compareWith, dryRun }, progress);

  const before = storedVersions(crd);
  const after = pass.failures.length === 0 ? [storageVersion(crd)] : before;
  if (after.length < before.length && !dryRun) {
    await retryWhileChecking(
      () => trimStoredVersions(api, crd),
      () => progress('waiting for the webhook', pass.rewritten),
    );
  }
  return { crd: name, storageVersion: storageVersion(crd), ...pass, storedVersions: { before, after } };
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

type Pass = Pick<Migration, 'rewritten' | 'movedManagers' | 'failures'>;

async function rewriteAll(job: Rewriting, progress: Progress): Promise<Pass> {
  const { api, crd, version } = job;
  const managers = new Set<string>();
  const failures: Failure[] = [];
  let rewritten = 0;
  const visit = async (metadata: ObjectMeta): Promise<void> => {
    const object = objectName(metadata);
    try {
      const result = await rewrite(job, metadata);
      if ('lost' in result) {
        const cause = `would lose ${result.lost.join(', ')}, which ${version} lacks (--drop-fields accepts that)`;
        failures.push({ object, cause });
        return;
      }
      for (const manager of result.movedManagers) managers.add(manager);
      rewritten++;
    } catch (error) {
      // Only a 404 that names the object means that it was deleted meanwhile.
      if (!hasCode(error, 404) || !error.message.includes(`"${metadata.name}" not found`)) {
        failures.push({ object, cause: refusalOf(error) });
      }
    }
  };
  let seen = 0;
  for await (const page of listPages(api, collectionPath(crd, version), { metadataOnly: true })) {
    const total = seen + page.objects.length + (page.remaining ?? 0);
    const step = async ({ metadata }: { metadata: ObjectMeta }): Promise<void> => {
      await visit(metadata);
      progress(`migrating ${crd.metadata.name}`, ++seen, total);
    };
    await pMap(page.objects, step, { concurrency: CONCURRENCY });
  }
  return { rewritten, movedManagers: [...managers].sort(), failures };
}

function trimStoredVersions(api: Api, crd: Crd): Promise<string> {
  const { name, uid, generation } = crd.metadata;
  return retryConflicts(async () => {
    const { metadata } = await requireCrd(api, name);
    // The storage version may have moved and moved back, so any change to the spec voids the pass.
    if (metadata.uid !== uid || metadata.generation !== generation) {
      throw new Error(`${name} changed during the migration, so status.storedVersions is as it was: run this again`);
    }
    return api.text({
      method: 'PATCH',
      path: subPath(crdPath(name), 'status'),
      contentType: MERGE_PATCH,
      query: { fieldManager: FIELD_MANAGER },
      body: {
        metadata: { resourceVersion: metadata.resourceVersion },
        status: { storedVersions: [storageVersion(crd)] },
      },
    });
  });
}
