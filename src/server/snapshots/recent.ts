import type { Api } from '../../client/api.ts';
import { type RoundOutcome, reconcileForever } from '../../client/reconcile.ts';
import { currentRevision, oldestRevision } from '../../cluster/revision.ts';

/** How long before a CRD's delete an object may have gone, and still count as lost with it. etcd keeps five minutes. */
const LOOK_BACK_MS = 4 * 60_000;
const SAMPLE_MS = 30_000;

/**
 * The API server's history has no times, and may reach back for days on a quiet CRD. So the server samples the
 * cluster's revision, and the result gives the one of about four minutes ago. Until a replica is that old, it gives the
 * oldest that etcd had when the replica started, which is usually from five to ten minutes before.
 */
export function sampleRevisions(api: Api, signal: AbortSignal): () => string {
  let samples: { revision: string; at: number }[] = [];
  const isOld = ({ at }: { at: number }): boolean => Date.now() - at >= LOOK_BACK_MS;
  reconcileForever({
    signal,
    async reconcile(round): Promise<RoundOutcome> {
      if (samples.length === 0) samples.push({ revision: String(await oldestRevision(api, 1n)), at: 0 });
      const sample = { revision: await currentRevision(api, round), at: Date.now() };
      samples = [...samples.slice(samples.findLastIndex(isOld)), sample];
      return { dueAt: Date.now() + SAMPLE_MS };
    },
    // The server's other loops report an API server that does not answer.
    onProblem: () => {},
  });
  return () => samples.findLast(isOld)?.revision ?? '1';
}
