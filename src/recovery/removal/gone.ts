import type { Api } from '../../client/api.ts';
import { poll } from '../../client/poll.ts';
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
  let live: Crd | undefined;
  let heldSince = { state: '', time: 0 };
  for await (const { noteProgress } of poll({ everyMs: POLL_MS, patienceMs: CLEANUP_PATIENCE_MS })) {
    live = await findCrd(api, metadata.name);
    if (!live || live.metadata.uid !== metadata.uid) return undefined;
    const { remaining, holder = '' } = await holdersOf(api, live);
    noteProgress(remaining);
    // The text has the number of objects, so it changes while a controller works through them.
    if (holder !== heldSince.state) heldSince = { state: holder, time: Date.now() };
    if (holder && Date.now() - heldSince.time > FINALIZER_PATIENCE_MS) return holder;
    progress(`waiting for ${metadata.name} to go`, 0, remaining);
  }
  const condition = live?.status?.conditions?.find(({ type }) => type === 'Terminating');
  return `the API server's cleanup (${condition?.message ?? 'not begun'})`;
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
  const own = ownFinalizers(crd);
  return { remaining, holder: remaining === 0 && own.length > 0 ? `its own finalizers: ${own.join(', ')}` : undefined };
}

/** The CRD's finalizers other than the API server's. */
export function ownFinalizers({ metadata }: Crd): string[] {
  return metadata.finalizers?.filter((finalizer) => finalizer !== CLEANUP_FINALIZER) ?? [];
}
