import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import type { SnapshotReason } from '../../backup/snapshots/format.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import { clip, numeral, oneLine } from '../../kube/text.ts';
import type { Change } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import type { Call } from '../call.ts';
import type { Metrics } from '../metrics.ts';
import { saveAdmitted } from './admitted.ts';
import { saveDenied } from './denied.ts';
import type { Occasion } from './draft.ts';
import type { LedgerEntry } from './ledger.ts';
import { SnapshotQueue } from './queue.ts';
import { SnapshotStore, type StoreOptions } from './store.ts';
import { crdState } from './survey.ts';

/** Left of a call's time for the decision and the answer. */
const MARGIN_MS = 100;
const SWEEP_MS = 30_000;
/** How long a stopping server waits for the snapshots that are under way. */
const DRAIN_MS = 10_000;

export interface SnapshotsOptions extends StoreOptions {
  log: Logger;
  metrics: Pick<Metrics, 'snapshotTaken' | 'snapshotSpace'>;
}

/** `failure` completes the sentence "no snapshot was made: ...". With `retry`, one is still being made. */
export type SnapshotResult = { id: string } | { failure: string; retry: boolean };

/** Saves a CRD and its objects before they are lost. Failures are logged and counted, and never thrown. */
export class Snapshots {
  readonly #options: SnapshotsOptions;
  readonly #store: SnapshotStore;
  readonly #queue = new SnapshotQueue();
  /** By CRD: how far the snapshot under way has got, and why the last one failed. */
  readonly #progress = new Map<string, string>();
  readonly #failures = new LRUCache<string, string>({ max: 100, ttl: 10 * 60_000 });
  readonly #stopped = new AbortController();

  constructor(options: SnapshotsOptions) {
    this.#options = options;
    this.#store = new SnapshotStore(options, (bytes) => options.metrics.snapshotSpace(bytes, options.maxBytes));
    options.metrics.snapshotSpace(0, options.maxBytes);
    void this.#sweepUntilStopped();
  }

  /** Settles before the call's deadline. A snapshot that takes longer goes on, and a retry builds on it. */
  async beforeLoss(change: Change, call: Call<unknown>): Promise<SnapshotResult> {
    const { name } = change.before.metadata;
    const deadline = call.deadline - MARGIN_MS;
    const earlierFailure = this.#failures.get(name);
    const isBehindAnother = this.#queue.has(name);
    const saving = this.#save({ change, call, reason: 'admitted' }, async (occasion) => {
      if (Date.now() > deadline) {
        if (crdState(occasion.crd) !== crdState(change.before)) throw new Error('the change was made before its turn');
        // The snapshot that held this one up is there for the retry to build on.
        if (isBehindAnother) return undefined;
      }
      return saveAdmitted(this.#store, occasion, deadline);
    });
    const answered = new AbortController();
    const late = sleep(Math.max(0, deadline - Date.now()), undefined, answered).catch(() => {});
    const result = await Promise.race([saving, late]);
    answered.abort();
    if (result) return result;
    // Or else a client would be told to retry for ever for a snapshot that always fails after its request has ended.
    if (earlierFailure) return { failure: earlierFailure, retry: false };
    return { failure: `it is still being made (${this.#progress.get(name) ?? 'not started yet'})`, retry: true };
  }

  /** Saves the objects in the background, as they were at the revision of the count that denied the delete. */
  afterDeniedDelete(change: Change, resourceVersion: string | undefined, call: Call<unknown>): void {
    void this.#save({ change, call, reason: 'denied' }, (occasion) =>
      saveDenied(this.#store, { ...occasion, resourceVersion }),
    );
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await Promise.race([this.#queue.idle(), sleep(DRAIN_MS, undefined, { ref: false })]);
  }

  async #save(
    { change, call, reason }: { change: Change; call: Call<unknown>; reason: SnapshotReason },
    save: (occasion: Occasion) => Promise<LedgerEntry | undefined>,
  ): Promise<SnapshotResult | undefined> {
    const { log, metrics, api } = this.#options;
    const { name, uid } = change.before.metadata;
    const user = call.request.userInfo.username ?? 'unknown';
    const about = { crd: name, operation: change.type, reason, user };
    const progress = (_: string, done: number, total = done): void => {
      this.#progress.set(name, `${numeral(done)} of ${numeral(total)} objects`);
    };
    const run = async (): Promise<LedgerEntry | undefined> => {
      const crd = await findExactCrd(api, name);
      if (!crd || crd.metadata.uid !== uid) throw new Error('this cluster has no such CRD');
      return save({ crd, change, reason, user, progress }).finally(() => this.#progress.delete(name));
    };
    try {
      const entry = await this.#queue.add({ crd: name, reason, bytes: call.bytes }, run);
      if (!entry) return undefined;
      this.#failures.delete(name);
      metrics.snapshotTaken(reason, 'saved');
      log.info({ ...about, snapshot: entry.id, objects: entry.holds?.objects, bytes: entry.bytes }, 'snapshot saved');
      return { id: entry.id };
    } catch (error) {
      const failure = causeOf(error);
      if (reason === 'admitted') this.#failures.set(name, failure);
      metrics.snapshotTaken(reason, 'failed');
      log.warn({ ...about, problem: failure }, 'no snapshot was made');
      return { failure, retry: false };
    }
  }

  async #sweepUntilStopped(): Promise<void> {
    const { log, maxAgeMs } = this.#options;
    const { signal } = this.#stopped;
    let reported: string | undefined;
    while (!signal.aborted) {
      const problem = await this.#store.sweep().then(() => undefined, causeOf);
      if (problem && problem !== reported) log.warn({ problem }, 'old snapshots cannot be removed');
      reported = problem;
      const pause = Math.min(SWEEP_MS, Math.max(1000, maxAgeMs / 4));
      await sleep(pause, undefined, { signal, ref: false }).catch(() => {});
    }
  }
}

function causeOf(error: unknown): string {
  const cause = clip(oneLine(messageOf(error)), 300);
  return lacksPermission(error) ? `the server lacks a permission that the current chart grants (${cause})` : cause;
}
