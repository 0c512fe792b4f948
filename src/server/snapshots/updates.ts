import { clusterSource } from '../../cluster/object-source.ts';
import { type Inspect, stakesOf } from '../../impact/check.ts';
import { changeDigest } from '../../kube/change.ts';
import { usesConversionWebhook } from '../../kube/crd.ts';
import { changesStorage } from '../../kube/storage-record.ts';
import type { KubeObject, Update } from '../../kube/types.ts';
import type { CopyOptions } from '../../recovery/copy/write.ts';
import { newSnapshotId } from '../../recovery/snapshots/format.ts';
import { RULE, type RuleId } from '../../rules/all.ts';
import { checksFor, QUICK_PLAN } from '../../verdict/checks.ts';
import { changesValues, type Decision, losesData } from '../../verdict/decide.ts';
import type { Copies } from './copies.ts';
import type { IndexEntry } from './entries.ts';
import { Recorder } from './recorder.ts';
import type { SavedChange, SnapshotStore } from './store.ts';

/** Equal for the retries of one update, for as long as the CRD stays as it is. */
export function updateKey(change: Update): string {
  return `${changeDigest(change).slice(0, 16)}.${change.before.metadata.generation}`;
}

/** Whether an admitted update has its objects saved. */
export function isWorthSaving(draft: Decision, update: Update): boolean {
  return losesData(draft) || changesValues(draft) || convertsStorage(update);
}

/** Saves the objects that an update hits, as they are. Resolves to the snapshot, unless there was nothing to save. */
export async function saveBeforeUpdate(
  { store, copies }: { store: SnapshotStore; copies: Copies },
  draft: Decision,
  update: Update,
  user: string,
): Promise<IndexEntry | undefined> {
  const { metadata } = update.before;
  const precaution = losesData(draft) || changesValues(draft) ? undefined : true;
  if (precaution && (await clusterSource(store.api).count(update.before)).total === 0) return undefined;
  const change = updateKey(update);
  const earlier = await copies.earlier(change);
  const { spec, status } = update.after;
  const identity = { crd: metadata.name, uid: metadata.uid, loss: earlier?.loss ?? newSnapshotId(new Date()) };
  const loss: SavedChange = {
    origin: { ...identity, operation: 'update', reason: 'admitted', user, precaution },
    change,
    requested: JSON.stringify({ spec, status }),
    isDeliberate: draft.verdict === 'approved',
  };
  if (earlier && (await savedWritesSince(store, earlier, loss, update))) return earlier;
  return copies.make(loss, metadata, convertsStorage(update) ? undefined : await hitBy(update));
}

/** Nothing shows what a conversion webhook forgets, until the objects have been stored through it. */
function convertsStorage(update: Update): boolean {
  return changesStorage(update) && usesConversionWebhook(update.after);
}

/** Brings an earlier try's copy up to date. False if the API server no longer has those writes. */
async function savedWritesSince(
  store: SnapshotStore,
  copy: IndexEntry,
  loss: SavedChange,
  update: Update,
): Promise<boolean> {
  const since = copy.covers?.writtenThrough;
  const recorder = new Recorder(store, {
    crd: update.before.metadata,
    since,
    loss: () => loss,
    keepsWrites: () => true,
  });
  try {
    await recorder.catchUp();
    if (!(await recorder.continues(copy))) return false;
    await recorder.saveSeen();
    return true;
  } finally {
    recorder.stop();
  }
}

/** Passes every object that the update may cost a value. */
async function hitBy(update: Update): Promise<CopyOptions['keep']> {
  const isSaved = ({ rule }: { rule: RuleId }): boolean => Boolean(RULE[rule].losesData || RULE[rule].changesValues);
  const inspections: { readAt?: string; inspect: Inspect<RuleId> }[] = [];
  for (const check of checksFor(update, [], QUICK_PLAN).filter((one) => stakesOf(one).some(isSaved))) {
    if (check.needs === 'metadata') inspections.push({ inspect: ({ metadata }) => check.inspect(metadata) });
    else if (check.needs !== 'content') return undefined;
    else inspections.push({ readAt: check.readAt, inspect: check.inspectLosses ?? (await check.prepare()) });
  }
  if (inspections.length === 0) return undefined;
  return (object: KubeObject, version: string) =>
    inspections.some(({ readAt = version, inspect }) => readAt !== version || inspect(object).some(isSaved));
}
