/**
 * The losses that `undo` takes back. Their traces are the server's snapshots, the objects that are Terminating, and the
 * copies that an earlier run made of those. The choice goes by time alone, and never by what is still missing. So a second
 * run finds the same loss, and does not go on to an older one, which may have been meant.
 */
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { poll } from '../../client/poll.ts';
import { listCrdNames } from '../../cluster/crd-names.ts';
import { findCrd, findExactCrd } from '../../cluster/crds.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import { storageVersion } from '../../kube/crd.ts';
import { command } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { matches, selectNames } from '../../util/patterns.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { savedCrdNames } from '../copy/find.ts';
import type { Hold } from '../holds/format.ts';
import { listHolds } from '../holds/holds.ts';
import { type Loss, type LossSource, sourceOf } from '../loss.ts';
import { interruptedRescue } from '../removal/earlier.ts';
import { findSnapshots, incompleteNote, installNamespace } from '../snapshots/find.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import { openSnapshot } from '../snapshots/open.ts';
import { sourceInHistory } from './deleted-lately.ts';
import { incidentsOf, lastBurst, lossesOf, type Trace, type Traces, timeOf } from './incidents.ts';
import { deletionIn, isTerminating, lastDeletion, lastRescue } from './terminating.ts';

/** A server that is down never finishes. */
const SAVING = { everyMs: 200, patienceMs: 5000 };

export interface UndoChoice {
  /** Names of CRDs, and patterns. With none, the last incident is chosen. */
  crds: string[];
  snapshot?: string;
  /** Every loss of the last so many milliseconds is chosen. */
  since?: number;
  /** The install's. */
  namespace?: string;
  /** Where released objects are saved. */
  folder: string;
}

/** With neither field, it stands for what is Terminating now. */
interface LossTrace extends Trace {
  snapshot?: StoredSnapshot;
  /** A copy that is no snapshot: one that an earlier run saved, or one read from the history. */
  source?: LossSource;
}

export interface RecordedLoss extends Loss {
  /** Newest first. */
  snapshots: StoredSnapshot[];
}

export interface ChosenLosses {
  namespace: string;
  /** To be taken back in turn. No CRD is in a round twice, and its newer loss comes first. */
  rounds: RecordedLoss[][];
  /** For each chosen CRD, its other losses, newest first. They are opened only on demand. */
  others: Map<string, (() => Promise<RecordedLoss>)[]>;
}

export async function chooseLosses(api: Api, choice: UndoChoice): Promise<ChosenLosses> {
  const namespace = choice.namespace ?? (await installNamespace(api));
  const unsaved = await unsavedDeletes(api, namespace, choice.crds);
  const { snapshots } = await findSnapshots(api, undefined, { namespace });
  const { chosen, traces } = await chooseTraces(api, choice, [...snapshots.map(traceOf), ...unsaved], namespace);
  const plain = choice.crds.filter((name) => !name.includes('*'));
  const names = [...new Set([...plain, ...chosen.map(({ crd }) => crd).sort()])];
  if (names.length === 0) throw new Error(noTraceCause(choice, namespace));

  const result: ChosenLosses = { namespace, rounds: [], others: new Map() };
  const choose = async (crd: string): Promise<RecordedLoss[]> => {
    const losses = await withoutOwnRollback(api, lossesOf(traces.filter((trace) => trace.crd === crd)), choice);
    const hit = losses.filter((loss) => loss.some((trace) => chosen.includes(trace)));
    const isRanged = choice.since !== undefined || choice.snapshot !== undefined;
    const taken = isRanged ? hit : (hit.length > 0 ? hit : losses).slice(0, 1);
    const others = losses.filter((loss) => !taken.includes(loss) && loss.some(({ snapshot }) => snapshot));
    result.others.set(
      crd,
      others.map((loss) => () => openLoss(api, loss)),
    );
    if (taken.length > 0) return pMap(taken, (loss) => openLoss(api, loss), { concurrency: 1 });
    return [{ crd, sources: [], snapshots: [], gaps: [noTraceCause({ ...choice, crds: [crd] }, namespace)] }];
  };
  for (const losses of await pMap(names, choose, { concurrency: CONCURRENCY })) {
    for (const [round, loss] of losses.entries()) result.rounds[round] = [...(result.rounds[round] ?? []), loss];
  }
  return result;
}

function traceOf(snapshot: StoredSnapshot): LossTrace {
  return { ...snapshot, snapshot };
}

/**
 * For a minute after a delete was tried, the server saves the objects that go, and is always a moment behind. While the
 * CRD is there they are read from the history. Once it has gone, the server gets a little time to finish.
 */
async function unsavedDeletes(api: Api, namespace: string, patterns: string[]): Promise<LossTrace[]> {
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
    const source = await sourceInHistory(api, live, deleting.since);
    const { objects, createdAt } = source.copy.manifest;
    return objects > 0
      ? [{ crd, operation: 'delete', createdAt, user: deleting.user, loss: deleting.loss, source }]
      : [];
  };
  return (await pMap(open, tracesOf, { concurrency: CONCURRENCY })).flat();
}

/** The traces that the arguments choose, and all the traces of their CRDs. */
async function chooseTraces(
  api: Api,
  { crds, snapshot: id, since, folder }: UndoChoice,
  recorded: LossTrace[],
  namespace: string,
): Promise<{ chosen: LossTrace[]; traces: LossTrace[] }> {
  const isInRange = (trace: Trace): boolean => since === undefined || timeOf(trace) >= Date.now() - since;
  const withUnrecorded = async (patterns: string[]): Promise<LossTrace[]> => [
    ...recorded.filter(({ crd }) => matches(patterns, crd)),
    ...(await unrecordedTraces(api, patterns, recorded, folder)),
  ];

  if (id !== undefined) {
    const [named] = (await findSnapshots(api, undefined, { namespace, snapshot: id })).snapshots;
    const { crd } = named as StoredSnapshot;
    if (crds.some((pattern) => !matches([pattern], crd)))
      throw new Error(`the snapshot ${id} is of ${crd}, not of ${crds.join(', ')}`);
    const traces = await withUnrecorded([crd]);
    return { traces, chosen: traces.filter(({ snapshot }) => snapshot?.id === id) };
  }
  // Objects are Terminating in any busy cluster, so with no name only a CRD that has a snapshot is looked at for them.
  if (crds.length === 0 && recorded.some(isInRange)) {
    const chosen = since === undefined ? (incidentsOf(recorded)[0] ?? []) : recorded.filter(isInRange);
    return { chosen, traces: await withUnrecorded(chosen.map(({ crd }) => crd)) };
  }
  const traces = await withUnrecorded(crds.length > 0 ? crds : ['*']);
  // An operator's CRD that lost nothing this time may have lost something on purpose last week.
  return { traces, chosen: since === undefined ? lastBurst(traces) : traces.filter(isInRange) };
}

async function unrecordedTraces(api: Api, patterns: string[], recorded: Trace[], folder: string): Promise<LossTrace[]> {
  const known = patterns.filter((pattern) => !pattern.includes('*'));
  if (known.length < patterns.length) {
    known.push(...recorded.map(({ crd }) => crd), ...(await listCrdNames(api)), ...(await savedCrdNames(folder)));
  }
  const names = selectNames(patterns, known, 'CRD, and no snapshot of one,');
  // A deletionTimestamp is cut to the second.
  const traceAt = (crd: string, time: string): LossTrace => {
    return { crd, operation: 'delete', createdAt: new Date(Date.parse(time) + 999).toISOString() };
  };
  const tracesOf = async (crd: string): Promise<LossTrace[]> => {
    const live = await findCrd(api, crd);
    if (live) await interruptedRescue(live, folder);
    // If its objects cannot be read, the plan says so for a CRD that has a loss, and the others must not stand in the way.
    const deleted = await lastDeletion(api, crd).catch(() => undefined);
    const source = await lastRescue(api, crd, folder);
    return [
      ...(deleted ? [traceAt(crd, deleted)] : []),
      ...(source ? [{ ...traceAt(crd, await deletionIn(source)), source }] : []),
    ];
  };
  return (await pMap(names, tracesOf, { concurrency: CONCURRENCY })).flat();
}

/** Putting the old storage version back makes the server save a precaution too. That is no loss to take back. */
async function withoutOwnRollback(
  api: Api,
  losses: Traces<LossTrace>[],
  choice: UndoChoice,
): Promise<Traces<LossTrace>[]> {
  const lastTwo = losses.slice(0, 2).filter(([{ operation }]) => operation === 'update');
  if (lastTwo.length < 2 || choice.snapshot) return losses;
  const [last, before] = await pMap(lastTwo, async (traces) => {
    const { sources, requested } = await openLoss(api, traces);
    return [sources[0]?.saved, requested].map((crd) => crd && storageVersion(crd));
  });
  const goesBack = last?.[0] !== last?.[1] && last?.[0] === before?.[1] && last?.[1] === before?.[0];
  return goesBack ? losses.slice(1) : losses;
}

async function openLoss(api: Api, traces: Traces<LossTrace>): Promise<RecordedLoss> {
  const snapshots = traces.flatMap(({ snapshot }) => snapshot ?? []);
  const sources = traces.flatMap(({ source }) => source ?? []);
  const isStuck = traces.some(({ snapshot, source }) => !snapshot && !source);
  const loss = {
    crd: traces[0].crd,
    sources,
    snapshots,
    gaps: [] as string[],
    terminating: isStuck ? isTerminating : undefined,
  };
  let requested: Loss['requested'];
  for (const [index, snapshot] of snapshots.entries()) {
    try {
      // A snapshot that was cut short is made again, so a newer one stands in for it.
      if (!snapshot.contents && snapshots.slice(0, index).some(({ contents }) => contents)) continue;
      if (!snapshot.contents) throw new Error(incompleteNote(snapshot));
      const open = await openSnapshot(api, snapshot);
      const source = { ...(await sourceOf(open.copy)), snapshot: snapshot.id };
      sources.push(source);
      requested ??= open.requested && { ...source.saved, ...open.requested };
    } catch (error) {
      loss.gaps.push(messageOf(error));
    }
  }
  return { ...loss, requested };
}

function noTraceCause({ crds, since }: UndoChoice, namespace: string): string {
  const what = `${crds.length > 0 ? ` of ${crds.join(', ')}` : ''}${since === undefined ? '' : ' from that time'}`;
  const history = command('crd-keeper', 'undo', ...(crds.length > 0 ? crds : ['CRD']), '--history');
  return (
    `the namespace ${namespace} has no snapshot${what}, and nothing is Terminating (a CRD's name is PLURAL.GROUP). ` +
    `If objects were deleted in the last few minutes and their CRD stayed, run "${history}" now`
  );
}
