import { type Api, connect } from '../../client/api.ts';
import { command } from '../../kube/command.ts';
import { markUndone, nextToUndo } from '../../recovery/losses/after-undo.ts';
import { type LateLoss, lossesInHistory } from '../../recovery/losses/deleted-lately.ts';
import type { Traces } from '../../recovery/losses/incidents.ts';
import { chooseLosses, type RecordedLoss } from '../../recovery/losses/recorded.ts';
import type { ObjectSelection } from '../../recovery/losses/selection.ts';
import { changedAnything, type Recovered } from '../../recovery/result.ts';
import type { StoredSnapshot } from '../../recovery/snapshots/list.ts';
import { EXIT } from '../../util/exit.ts';
import { boundHeap } from '../../util/heap.ts';
import { resultLines } from '../restore/output.ts';
import { askAndRecover, type RecoveryFlags, recoveryExitCode, recoveryOptions } from '../restore/recovering.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type UndoneJson, type UndoResult, undoneJson } from './json.ts';

interface UndoFlags extends RecoveryFlags, ObjectSelection {
  to: string;
  snapshot?: string;
  since?: number;
  history?: boolean;
}

type Undone = { result: Recovered; json: UndoneJson }[];

export async function runUndo(crds: string[], flags: UndoFlags): Promise<void> {
  if (flags.history && crds.length === 0) throw new Error('--history needs the name of a CRD, or a pattern');
  if (flags.name && !flags.history) throw new Error('--name needs --history');
  boundHeap();
  const undone = await (flags.history ? undoFromHistory : undoRecorded)(connect(flags), crds, flags);

  const [results, all] = [undone.map(({ result }) => result), undone.map(({ json }) => json)];
  const notes = all.flatMap((json) => json.notes);
  const data: UndoResult = { dryRun: flags.dryRun ?? false, ...(all.length === 1 && all[0]), crds: all, notes };
  const exitCode = recoveryExitCode(undone);
  const isIdle = exitCode === EXIT.ok && !results.some((result) => changedAnything(result) || result.kept.length > 0);
  const lines = isIdle ? idleLines(results, flags) : [...resultLines(results, flags), ...adviceLines(results, flags)];
  finish(flags, { kind: 'UndoResult', data, lines: [...lines, ...noteLines(notes), ...dryRunLines(flags)], exitCode });
}

async function undoRecorded(api: Api, crds: string[], flags: UndoFlags): Promise<Undone> {
  const { snapshot, since, to: folder } = flags;
  const choice = { crds, snapshot, since, folder, namespace: flags.namespace?.at(-1) };
  const chosen = await withProgress((progress) => chooseLosses(api, choice, progress));
  const options = { ...recoveryOptions(flags, { folder, mayRollBack: true }), namespace: chosen.namespace };
  const done = await askAndRecover(api, chosen.rounds, flags, { ...options, ifNeeded: true, title: recordedTitle });
  const undone: Undone = [];
  for (const one of done) {
    const { loss, result } = one;
    const isBack = !flags.dryRun && result.failures.length === 0;
    if (isBack) await markUndone(api, loss.snapshots);
    const isLast = isBack && done.findLast((other) => other.loss.crd === loss.crd) === one;
    const next = isLast
      ? await withProgress((progress) => nextToUndo(api, chosen, loss.crd, options, progress))
      : undefined;
    const json = undoneJson(one, loss.snapshots, flags.snapshot);
    if (next) json.notes.push(nextNote(next, flags));
    if (isLast && chosen.stillStuck.includes(loss.crd)) json.notes.push(stuckNote(loss.crd, folder));
    undone.push({ result, json: { ...json, next: next?.id } });
  }
  undone.at(-1)?.json.notes.push(...chosen.otherIncidents.map((incident) => incidentNote(incident, flags)));
  return undone;
}

async function undoFromHistory(api: Api, crds: string[], flags: UndoFlags): Promise<Undone> {
  const losses = await withProgress((progress) => lossesInHistory(api, crds, flags, progress));
  const options = recoveryOptions(flags, { folder: flags.to, mayRollBack: false });
  const done = await askAndRecover(api, [losses], flags, { ...options, listsObjects: true, title: historyTitle });
  return done.map((one) => ({ result: one.result, json: { ...undoneJson(one, []), seenSince: one.loss.seenSince } }));
}

function recordedTitle({ snapshots: [snapshot], sources: [source] }: RecordedLoss): string {
  if (!snapshot) return source?.copy.path ?? 'Terminating';
  const { reason, operation, user, createdAt } = snapshot;
  return `${reason} ${operation} by ${user} at ${createdAt.replace(/\.\d+/, '')}`;
}

function historyTitle({ seenSince }: LateLoss): string {
  return `the API server's history, which reaches back ${seenSince ? `at least to ${seenSince}` : 'five minutes or more, as a rule'}`;
}

function idleLines(results: Recovered[], { history }: UndoFlags): Line[] {
  const crds = [...new Set(results.map(({ crd }) => crd))];
  const lookBack = command('crd-keeper', 'undo', crds.length === 1 ? String(crds[0]) : 'CRD', '--history');
  return [
    `${crds.length === 1 ? crds[0] : count(crds.length, 'CRD')}: nothing to undo: nothing of this loss is missing`,
    ...noteLines(results.flatMap(({ notes }) => notes)),
    ...noteLines(
      history ? [] : [`for objects that were deleted in the last few minutes while their CRD stayed: ${lookBack}`],
    ),
  ];
}

function adviceLines(results: Recovered[], { dryRun }: UndoFlags): Line[] {
  if (dryRun || !results.some(({ schemaPutBack }) => schemaPutBack)) return [];
  return noteLines(['if Helm or a GitOps tool applies the CRD, take the change back there too']);
}

function nextNote({ id, crd, reason, operation, createdAt }: StoredSnapshot, { namespace }: UndoFlags): string {
  const undoIt = command(
    'crd-keeper',
    'undo',
    crd,
    '--snapshot',
    id,
    ...(namespace ? ['-n', ...namespace.slice(-1)] : []),
  );
  return `the ${reason} ${operation} at ${createdAt} also lost something. If that was not meant: ${undoIt}`;
}

function incidentNote(incident: Traces<StoredSnapshot>, { namespace }: UndoFlags): string {
  const [{ id, reason, operation, user, createdAt }] = incident;
  const crds = [...new Set(incident.map(({ crd }) => crd))].sort();
  const which = crds.length === 1 ? [...crds, '--snapshot', id] : crds;
  const undoIt = command('crd-keeper', 'undo', ...which, ...(namespace ? ['-n', ...namespace.slice(-1)] : []));
  return `the ${reason} ${operation} by ${user} at ${createdAt} is not undone. If that was not meant: ${undoIt}`;
}

function stuckNote(crd: string, folder: string): string {
  const rescue = command('crd-keeper', 'rescue', crd, '--to', folder);
  return `objects of ${crd} that were deleted at another time may still be Terminating. If that was not meant: ${rescue}`;
}
