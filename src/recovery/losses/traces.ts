/** Where a loss shows: in the server's snapshots, in objects that are Terminating, and in an earlier run's copies of those. */
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { poll } from '../../client/poll.ts';
import { listCrdNames } from '../../cluster/crd-names.ts';
import { findCrd, findExactCrd } from '../../cluster/crds.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { matches, selectNames } from '../../util/patterns.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { savedCrdNames } from '../copy/find.ts';
import type { Hold } from '../holds/format.ts';
import { listHolds } from '../holds/holds.ts';
import type { LossSource, ObjectFilter } from '../loss.ts';
import { interruptedRescue } from '../removal/earlier.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import { sourceInHistory } from './deleted-lately.ts';
import { lastBurst, type Trace, timeOf } from './incidents.ts';
import { deletionIn, lastRescue, terminatingObjects } from './terminating.ts';

/** A server that is down never finishes. */
const SAVING = { everyMs: 200, patienceMs: 5000 };

/** With no snapshot and no source, it stands for what is Terminating now. */
export interface LossTrace extends Trace {
  snapshot?: StoredSnapshot;
  /** A copy that is no snapshot: one that an earlier run saved, or one read from the history. */
  source?: LossSource;
  /** The Terminating objects of a CRD that stays. The trace has the time of the last. */
  stuck?: ObjectMeta[];
}

export function traceOf(snapshot: StoredSnapshot): LossTrace {
  return { ...snapshot, snapshot };
}

/**
 * For a minute after a delete was tried, the server saves the objects that go, and is always a moment behind. While the
 * CRD is there they are read from the history. Once it has gone, the server gets a little time to finish. `gaps` has,
 * by CRD, why its history cannot be read.
 */
export async function unsavedDeletes(
  api: Api,
  namespace: string,
  patterns: string[],
  progress: Progress,
): Promise<{ traces: LossTrace[]; gaps: Map<string, string> }> {
  const gaps = new Map<string, string>();
  let open: { hold: Hold; live?: Crd }[] = [];
  for await (const _ of poll(SAVING)) {
    const holds = await listHolds(api, namespace).catch((error) =>
      lacksPermission(error) ? [] : Promise.reject(error),
    );
    const deleting = holds.filter((hold) => hold.deleting && (patterns.length === 0 || matches(patterns, hold.crd)));
    open = await pMap(deleting, async (hold) => ({ hold, live: await findExactCrd(api, hold.crd) }), {
      concurrency: CONCURRENCY,
    });
    if (open.every(({ live }) => live)) break;
  }
  const tracesOf = async ({ hold: { crd, deleting }, live }: (typeof open)[number]): Promise<LossTrace[]> => {
    if (!deleting?.since || !live || live.metadata.uid !== deleting.uid || live.metadata.deletionTimestamp) return [];
    const source = await sourceInHistory(api, live, progress, deleting.since).catch((error: unknown) => {
      gaps.set(
        crd,
        `objects of ${crd} may have gone since its delete was tried, and its history cannot be read: ${messageOf(error)}`,
      );
    });
    if (!source) return [];
    const { objects, createdAt } = source.copy.manifest;
    return objects > 0
      ? [{ crd, operation: 'delete', createdAt, user: deleting.user, loss: deleting.loss, source }]
      : [];
  };
  return { traces: (await pMap(open, tracesOf, { concurrency: CONCURRENCY })).flat(), gaps };
}

/** What is Terminating now, and what an earlier run has released. A pattern that matches no CRD is an error. */
export async function unrecordedTraces(
  api: Api,
  patterns: string[],
  recorded: Trace[],
  folder: string,
): Promise<LossTrace[]> {
  const known = patterns.filter((pattern) => !pattern.includes('*'));
  if (known.length < patterns.length) {
    known.push(...recorded.map(({ crd }) => crd), ...(await listCrdNames(api)), ...(await savedCrdNames(folder)));
  }
  const names = selectNames(patterns, known, 'CRD, and no snapshot of one,');
  const tracesOf = async (crd: string): Promise<LossTrace[]> => {
    const live = await findCrd(api, crd);
    if (live) await interruptedRescue(live, folder);
    // If its objects cannot be read, the plan says so for a CRD that has a loss, and the others must not stand in the way.
    const going = live?.metadata.deletionTimestamp;
    const stuck = live && !going ? await terminatingObjects(api, live).catch(() => []) : [];
    const [last] = going ? [traceAt(crd, going)] : lastBurst(deletionsOf(crd, stuck));
    const source = await lastRescue(api, crd, folder);
    return [
      ...(last ? [{ ...last, stuck }] : []),
      ...(source ? [{ ...traceAt(crd, await deletionIn(source)), source: without(source, stuck) }] : []),
    ];
  };
  return (await pMap(names, tracesOf, { concurrency: CONCURRENCY })).flat();
}

/**
 * Which Terminating objects belong to a loss: those that were deleted from the given time on, or else from the start of
 * the loss. One that has been stuck since long before was deleted on purpose, as far as anyone knows.
 */
export function terminatingIn(loss: LossTrace[], from?: number): ObjectFilter | undefined {
  const now = loss.find(({ snapshot, source }) => !snapshot && !source);
  if (!now) return undefined;
  const traces = [...loss, ...lastBurst(deletionsOf(now.crd, now.stuck ?? []))];
  const start = from ?? traces.reduce((first, trace) => Math.min(first, timeOf(trace)), Infinity);
  return (metadata) => deletionsOf(now.crd, [metadata]).some((trace) => timeOf(trace) >= start);
}

function deletionsOf(crd: string, objects: ObjectMeta[]): Trace[] {
  return objects.flatMap(({ deletionTimestamp }) => (deletionTimestamp ? [traceAt(crd, deletionTimestamp)] : []));
}

/** A deletionTimestamp is cut to the second. */
function traceAt(crd: string, time: string): Trace {
  return { crd, operation: 'delete', createdAt: new Date(Date.parse(time) + 999).toISOString() };
}

/** A rescue's copy also has the Terminating objects that it did not release. They have a trace of their own. */
function without(source: LossSource, stuck: ObjectMeta[]): LossSource {
  const uids = new Set(stuck.map(({ uid }) => uid));
  return { ...source, filter: (metadata) => !uids.has(metadata.uid) && (source.filter?.(metadata) ?? true) };
}
