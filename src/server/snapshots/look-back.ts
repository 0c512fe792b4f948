/**
 * A GitOps tool that prunes a CRD deletes its objects too: Argo CD all at once, and Flux the objects first. So some are
 * gone by the time the server counts them. etcd still has them at an earlier revision, but no API gives the revision
 * of a past moment, so the server keeps a few recent ones.
 */
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { peek } from '../../client/list.ts';
import { collectionPath } from '../../client/paths.ts';
import { pause } from '../../client/poll.ts';
import { currentRevision } from '../../cluster/revision.ts';
import { readableVersions } from '../../kube/crd.ts';
import type { Crd } from '../../kube/types.ts';

export const SAMPLE_MS = 5000;
const KEPT_SAMPLES = 6;

export interface RevisionSample {
  revision: string;
  /** When it was asked for, in milliseconds since the epoch. */
  at: number;
}

/** Samples the cluster's revision until the signal aborts. The result gives the last half minute's, oldest first. */
export function sampleRevisions(api: Api, signal: AbortSignal): () => RevisionSample[] {
  let samples: RevisionSample[] = [];
  async function loop(): Promise<void> {
    while (!signal.aborted) {
      const at = Date.now();
      // The server's other loops report an API server that does not answer.
      const revision = await currentRevision(api, AbortSignal.timeout(SAMPLE_MS)).catch(() => undefined);
      if (revision) samples = [...samples, { revision, at }].slice(-KEPT_SAMPLES);
      await pause(SAMPLE_MS, signal);
    }
  }
  void loop();
  return () => samples;
}

/** The newest sampled revision at which the CRD had the most objects, if those were more than at `countedAt`. */
export async function revisionBeforePrune(
  api: Api,
  crd: Crd,
  samples: RevisionSample[],
  countedAt: string,
): Promise<string | undefined> {
  // An older sample would show the objects of an earlier CRD with this name.
  const createdAt = Date.parse(crd.metadata.creationTimestamp ?? '');
  const earlier = samples.filter(({ revision, at }) => at >= createdAt && BigInt(revision) < BigInt(countedAt));
  const revisions = [...earlier.map(({ revision }) => revision), countedAt];
  const counts = await Promise.all(revisions.map((revision) => countAt(api, crd, revision)));
  const fullest = revisions[counts.lastIndexOf(Math.max(...counts))];
  return fullest === countedAt ? undefined : fullest;
}

async function countAt(api: Api, crd: Crd, resourceVersion: string): Promise<number> {
  const path = collectionPath(crd, readableVersions(crd)[0] ?? '');
  const query = { limit: 1, resourceVersion, resourceVersionMatch: 'Exact' };
  const counted = await peek(api, { path, query }).catch((error: unknown) => {
    if (!hasCode(error, 410)) throw error;
  });
  // A revision that etcd has forgotten has nothing left to save.
  return counted?.total ?? 0;
}
