import pMap from 'p-map';
import { hasCode } from '../client/errors.ts';
import { listPages } from '../client/list.ts';
import { collectionPath } from '../client/paths.ts';
import { type Failure, refusalOf, retryConflicts } from '../cluster/failures.ts';
import { objectName, usesConversionWebhook } from '../kube/crd.ts';
import { helmOwner, releaseTitle } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import { lostValues } from './losses.ts';
import { entriesToMove, formerVersions, type Rewriting, readMetadata, rewrite } from './rewrite.ts';
import { addWriters, type Writers } from './writers.ts';

export interface PassOptions extends Rewriting {
  /** Also rewrite the objects that lose values by it. */
  dropFields: boolean;
  progress: Progress;
}

export interface Pass {
  rewritten: number;
  /** Whose managedFields entries were relabelled. */
  writers: Writers;
  /** The Helm releases among the owners of those objects, as `namespace/name`. */
  helmReleases: Set<string>;
  failures: Failure[];
}

/** Stores every object again, except those that would lose a value. */
export async function rewriteAll(job: PassOptions): Promise<Pass> {
  const { api, crd, version, dryRun, progress } = job;
  const pass: Pass = { rewritten: 0, writers: new Map(), helmReleases: new Set(), failures: [] };
  const visit = async (listed: ObjectMeta): Promise<void> => {
    try {
      await retryConflicts(async (retry) => rewriteOne(job, retry ? await readMetadata(job, listed) : listed, pass));
    } catch (error) {
      // Only a 404 that names the object means that it was deleted meanwhile.
      if (!hasCode(error, 404) || !error.message.includes(`"${listed.name}" not found`)) {
        pass.failures.push({ object: objectName(listed), cause: refusalOf(error) });
      }
    }
  };
  let seen = 0;
  for await (const page of listPages(api, collectionPath(crd, version), { metadataOnly: true })) {
    const total = seen + page.objects.length + (page.remaining ?? 0);
    const step = async ({ metadata }: { metadata: ObjectMeta }): Promise<void> => {
      await visit(metadata);
      progress(`${dryRun ? 'checking' : 'migrating'} ${crd.metadata.name}`, ++seen, total);
    };
    await pMap(page.objects, step, { concurrency: CONCURRENCY });
  }
  return pass;
}

async function rewriteOne(job: PassOptions, metadata: ObjectMeta, pass: Pass): Promise<void> {
  const { crd, version, dropFields } = job;
  const lost = dropFields ? [] : await lostValues(job, metadata, formerVersions(job, metadata));
  if (lost.length > 0) {
    const why = usesConversionWebhook(crd)
      ? `the conversion webhook does not bring back from ${version}`
      : `${version} lacks`;
    const cause = `would lose ${lost.join(', ')}, which ${why} (--drop-fields accepts that)`;
    pass.failures.push({ object: objectName(metadata), cause });
    return;
  }
  await rewrite(job, metadata);
  const moved = entriesToMove(job, metadata);
  const release = moved.length > 0 && helmOwner(metadata);
  if (release) pass.helmReleases.add(releaseTitle(release));
  addWriters(pass.writers, moved);
  pass.rewritten++;
}
