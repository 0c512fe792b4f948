import pMap from 'p-map';
import { hasCode } from '../client/errors.ts';
import { listPages } from '../client/list.ts';
import { collectionPath } from '../client/paths.ts';
import { type Failure, refusalOf } from '../cluster/failures.ts';
import { objectName } from '../kube/crd.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { CONCURRENCY, type Progress } from '../util/progress.ts';
import { type Rewriting, rewrite } from './rewrite.ts';
import { addWriters, type Writers } from './writers.ts';

export interface Pass {
  rewritten: number;
  /** Whose managedFields entries were relabelled. */
  writers: Writers;
  failures: Failure[];
}

export async function rewriteAll(job: Rewriting, progress: Progress): Promise<Pass> {
  const { api, crd, version } = job;
  const pass: Pass = { rewritten: 0, writers: new Map(), failures: [] };
  const visit = async (metadata: ObjectMeta): Promise<void> => {
    const object = objectName(metadata);
    try {
      const result = await rewrite(job, metadata);
      if ('lost' in result) {
        const cause = `would lose ${result.lost.join(', ')}, which ${version} lacks (--drop-fields accepts that)`;
        pass.failures.push({ object, cause });
        return;
      }
      addWriters(pass.writers, result.moved);
      pass.rewritten++;
    } catch (error) {
      // Only a 404 that names the object means that it was deleted meanwhile.
      if (!hasCode(error, 404) || !error.message.includes(`"${metadata.name}" not found`)) {
        pass.failures.push({ object, cause: refusalOf(error) });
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
  return pass;
}
