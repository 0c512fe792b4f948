/**
 * The losses that `undo` takes back. The choice goes by the time of their traces alone, and never by what is still
 * missing. So a second run finds the same loss, and does not go on to an older one, which may have been meant.
 * The one exception is a precaution, which is no loss unless it shows harm.
 */
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { command } from '../../kube/command.ts';
import { storageVersion } from '../../kube/crd.ts';
import { messageOf } from '../../util/errors.ts';
import { matches } from '../../util/patterns.ts';
import { CONCURRENCY, type Progress } from '../../util/progress.ts';
import { type Loss, sourceOf } from '../loss.ts';
import { needsRun, planLosses } from '../plan.ts';
import { findSnapshots, incompleteNote, installNamespace } from '../snapshots/find.ts';
import type { StoredSnapshot } from '../snapshots/list.ts';
import { openSnapshot } from '../snapshots/open.ts';
import { incidentsOf, lastBurst, lossesOf, type Trace, type Traces, timeOf } from './incidents.ts';
import { type LossTrace, terminatingIn, traceOf, unrecordedTraces, unsavedDeletes } from './traces.ts';

/** How far back other incidents are named. */
const RECENT_MS = 24 * 3_600_000;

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
  /** The chosen CRDs with Terminating objects that belong to no chosen loss. */
  stillStuck: string[];
  /** If the last incident was chosen: the recent ones of other CRDs that are not undone, newest first. */
  otherIncidents: Traces<StoredSnapshot>[];
}

export async function chooseLosses(api: Api, choice: UndoChoice, progress: Progress): Promise<ChosenLosses> {
  const from = choice.since === undefined ? undefined : Date.now() - choice.since;
  const namespace = choice.namespace ?? (await installNamespace(api));
  const unsaved = await unsavedDeletes(api, namespace, choice.crds, progress);
  const { snapshots } = await findSnapshots(api, undefined, { namespace });
  const { chosen, traces } = await chooseTraces(api, choice, [...snapshots.map(traceOf), ...unsaved.traces], namespace);
  const plain = choice.crds.filter((name) => !name.includes('*'));
  const names = [...new Set([...plain, ...chosen.map(({ crd }) => crd).sort()])];
  if (names.length === 0) throw new Error([...unsaved.gaps.values(), noTraceCause(choice, namespace)].join('; '));

  const isLastIncident = choice.crds.length === 0 && choice.since === undefined && choice.snapshot === undefined;
  const otherIncidents = incidentsOf(
    isLastIncident ? snapshots.filter((one) => isOpenLoss(one) && !names.includes(one.crd)) : [],
  );
  const result: ChosenLosses = { namespace, rounds: [], others: new Map(), stillStuck: [], otherIncidents };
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
    const gap = unsaved.gaps.get(crd);
    const opened = await pMap(taken, (loss) => openLoss(api, loss, from), { concurrency: 1 });
    const stuck = losses.flat().flatMap((trace) => trace.stuck ?? []);
    if (stuck.some((one) => !opened.some(({ terminating }) => terminating?.(one)))) result.stillStuck.push(crd);
    if (gap) opened[0]?.gaps?.push(gap);
    if (opened.length > 0) return opened;
    return [{ crd, sources: [], snapshots: [], gaps: [gap ?? noTraceCause({ ...choice, crds: [crd] }, namespace)] }];
  };
  for (const losses of await pMap(names, choose, { concurrency: CONCURRENCY })) {
    for (const [round, loss] of losses.entries()) result.rounds[round] = [...(result.rounds[round] ?? []), loss];
  }
  return result;
}

/** The traces that the arguments choose, and all the traces of their CRDs. */
async function chooseTraces(
  api: Api,
  choice: UndoChoice,
  recorded: LossTrace[],
  namespace: string,
): Promise<{ chosen: LossTrace[]; traces: LossTrace[] }> {
  const { crds, snapshot: id, since, folder } = choice;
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
    const chosen = since === undefined ? await lastIncident(api, recorded, choice) : recorded.filter(isInRange);
    return { chosen, traces: await withUnrecorded(chosen.map(({ crd }) => crd)) };
  }
  const traces = await withUnrecorded(crds.length > 0 ? crds : ['*']);
  // An operator's CRD that lost nothing this time may have lost something on purpose last week.
  return { traces, chosen: since === undefined ? lastBurst(traces) : traces.filter(isInRange) };
}

function isOpenLoss(snapshot: StoredSnapshot): boolean {
  return !snapshot.precaution && !snapshot.undoneAt && timeOf(snapshot) >= Date.now() - RECENT_MS;
}

/** It passes over an incident that has only harmless precautions, unless there is no other. */
async function lastIncident(api: Api, recorded: LossTrace[], choice: UndoChoice): Promise<LossTrace[]> {
  const options = { mayRollBack: true, folder: choice.folder };
  const isHarmless = async (incident: LossTrace[]): Promise<boolean> => {
    // One that was taken back shows no harm either, and a second run has to stop there.
    if (!incident.every(({ snapshot }) => snapshot?.precaution && !snapshot.undoneAt)) return false;
    for (const crd of new Set(incident.map((trace) => trace.crd))) {
      const losses = lossesOf(recorded.filter((trace) => trace.crd === crd));
      if ((await withoutOwnRollback(api, losses, choice)).length < losses.length) return false;
      const own = losses.filter((loss) => loss.some((trace) => incident.includes(trace)));
      const opened = await pMap(own, (loss) => openLoss(api, loss), { concurrency: 1 });
      if ((await planLosses(api, opened, options, () => {})).some((plan) => needsRun(plan, {}))) return false;
    }
    return true;
  };
  const incidents = incidentsOf(recorded);
  for (const incident of incidents) if (!(await isHarmless(incident))) return incident;
  return incidents[0] ?? [];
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

async function openLoss(api: Api, traces: Traces<LossTrace>, from?: number): Promise<RecordedLoss> {
  const snapshots = traces.flatMap(({ snapshot }) => snapshot ?? []);
  const sources = traces.flatMap(({ source }) => source ?? []);
  const loss = {
    crd: traces[0].crd,
    sources,
    snapshots,
    gaps: [] as string[],
    terminating: terminatingIn(traces, from),
  };
  let requested: Loss['requested'];
  for (const [index, snapshot] of snapshots.entries()) {
    try {
      if (!snapshot.contents && snapshots.slice(0, index).some((newer) => replaces(newer, snapshot))) continue;
      if (!snapshot.contents) throw new Error(incompleteNote(snapshot));
      const open = await openSnapshot(api, snapshot);
      const source = { ...(await sourceOf(open.copy)), snapshot: snapshot.id };
      sources.push(source);
      requested ??= open.requested && { ...source.saved, ...open.requested };
    } catch (error) {
      loss.gaps.push(messageOf(error));
    }
  }
  sources.sort((a, b) => Date.parse(b.copy.manifest.createdAt) - Date.parse(a.copy.manifest.createdAt));
  return { ...loss, requested };
}

/** A retry reads the living objects again. Objects that had gone may be in no other snapshot. */
function replaces(newer: StoredSnapshot, older: StoredSnapshot): boolean {
  return Boolean(newer.contents && newer.isCopy && older.isCopy && newer.uid === older.uid);
}

function noTraceCause({ crds, since }: UndoChoice, namespace: string): string {
  const what = `${crds.length > 0 ? ` of ${crds.join(', ')}` : ''}${since === undefined ? '' : ' from that time'}`;
  const history = command('crd-keeper', 'undo', ...(crds.length > 0 ? crds : ['CRD']), '--history');
  return (
    `the namespace ${namespace} has no snapshot${what}, and nothing is Terminating (a CRD's name is PLURAL.GROUP). ` +
    `If objects were deleted in the last few minutes and their CRD stayed, run "${history}" now`
  );
}
