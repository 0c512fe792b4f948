import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../client/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { CLEANUP_FINALIZER } from '../../kube/crd.ts';
import { countOf } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import type { Progress } from '../../util/progress.ts';

const POLL_MS = 250;
/** The API server cleans up five CRDs at a time, and spends a minute on each one that is stuck. */
const CLEANUP_PATIENCE_MS = 150_000;
/** A finalizer is up to a controller, which may not be running. */
const FINALIZER_PATIENCE_MS = 10_000;

/** Waits for a deleted CRD to go, for as long as its objects get fewer. Returns what holds it, if it stays. */
export async function waitUntilGone(api: Api, { metadata }: Crd, progress: Progress): Promise<string | undefined> {
  let last: { remaining?: number; since: number } = { since: Date.now() };
  for (;;) {
    const live = await findCrd(api, metadata.name);
    if (!live || live.metadata.uid !== metadata.uid) return undefined;
    const { remaining, holder } = await holdersOf(api, live);
    if (remaining !== last.remaining) last = { remaining, since: Date.now() };
    if (Date.now() - last.since > (holder ? FINALIZER_PATIENCE_MS : CLEANUP_PATIENCE_MS)) {
      const condition = live.status?.conditions?.find(({ type }) => type === 'Terminating');
      return holder ?? `the API server's cleanup (${condition?.message ?? 'not begun'})`;
    }
    progress(`waiting for ${metadata.name} to go`, 0, remaining);
    await sleep(POLL_MS);
  }
}

async function holdersOf(api: Api, crd: Crd): Promise<{ remaining?: number; holder?: string }> {
  // The list fails once the CRD has gone, which the next look at the CRD shows.
  const counted = await clusterSource(api)
    .count(crd)
    .catch(() => undefined);
  const remaining = counted?.total;
  const held = counted?.sample.filter(({ metadata }) => metadata.deletionTimestamp) ?? [];
  const onObjects = [...new Set(held.flatMap(({ metadata }) => metadata.finalizers ?? []))];
  if (onObjects.length > 0) {
    return { remaining, holder: `finalizers on ${countOf(crd, remaining ?? held.length)}: ${onObjects.join(', ')}` };
  }
  const own = crd.metadata.finalizers?.filter((finalizer) => finalizer !== CLEANUP_FINALIZER) ?? [];
  return { remaining, holder: remaining === 0 && own.length > 0 ? `its own finalizers: ${own.join(', ')}` : undefined };
}
