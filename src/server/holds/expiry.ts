import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { type RoundOutcome, reconcileForever } from '../../client/reconcile.ts';
import type { Hold } from '../../recovery/holds/format.ts';
import type { IndexEntry } from '../snapshots/entries.ts';
import { causeOf, type SnapshotStore } from '../snapshots/store.ts';
import type { HoldsAccount } from './account.ts';
import { isOver } from './lifetime.ts';
import { isRecreated } from './recreated.ts';

const ROUND_MS = 30_000;
/** A collection is left alone for this many times as long as it took to read. */
const REST = 100;

export interface ExpiryOptions {
  store: SnapshotStore;
  account: HoldsAccount;
  maxAgeMs: number;
  log: Logger;
  signal: AbortSignal;
}

/** Removes snapshots, and the holds on what their objects owned, at their age. Both stay while a lost object is back. */
export function expireForever({ store, account, maxAgeMs, log, signal }: ExpiryOptions): void {
  const resting = new LRUCache<string, true>({ max: 10_000, ttl: ROUND_MS });

  async function review({ crd, lost }: Hold): Promise<void> {
    if (!lost || (resting.has(crd) && (lost.recreated || !isOver(lost)))) return;
    const snapshots = store.index.entries.filter((one) => one.crd === crd && one.operation === 'delete' && one.covers);
    const started = Date.now();
    const recreated = (await isRecreated(store.api, crd, snapshots, signal)) || undefined;
    resting.set(crd, true, { ttl: 1 + REST * (Date.now() - started) });
    if (recreated === lost.recreated && (recreated || !isOver(lost))) return;
    if (recreated) log.warn({ crd }, 'a lost object exists again, so its hold needs undo or release');
    await account.change(crd, (hold) => {
      if (hold.lost) hold.lost = recreated || !isOver(hold.lost) ? { ...hold.lost, recreated } : undefined;
    });
  }

  /** `undo` needs the snapshot to link what is held. A lasting hold names its first loss, and ids sort by time. */
  function isHeld({ crd, operation, loss = '' }: IndexEntry): boolean {
    const needsIt = (hold: Hold): boolean =>
      hold.crd === crd && (hold.deleting?.loss === loss || (hold.lost !== undefined && hold.lost.loss <= loss));
    return account.holds?.some((hold) => operation === 'delete' && needsIt(hold)) ?? true;
  }

  async function reconcile(): Promise<RoundOutcome> {
    await store.index.loaded();
    for (const hold of account.holds ?? []) {
      await review(hold).catch((error) =>
        log.warn({ crd: hold.crd, problem: causeOf(error) }, 'a hold cannot be ended'),
      );
    }
    await store.sweep(isHeld);
    return { dueAt: Date.now() + Math.min(ROUND_MS, Math.max(1000, maxAgeMs / 4)) };
  }

  const onProblem = (problem: string): void => log.warn({ problem }, 'old snapshots cannot be removed');
  reconcileForever({ reconcile, onProblem, signal });
}
