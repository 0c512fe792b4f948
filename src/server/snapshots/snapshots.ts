import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Logger } from 'pino';
import { findExactCrd } from '../../cluster/crds.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import { isDeployedByGitOps } from '../../kube/ownership.ts';
import { clip, numeral, oneLine } from '../../kube/text.ts';
import type { Change, Update } from '../../kube/types.ts';
import type { SnapshotReason } from '../../recovery/snapshots/format.ts';
import { messageOf } from '../../util/errors.ts';
import type { Call } from '../call.ts';
import type { Metrics } from '../metrics.ts';
import { saveAdmitted } from './admitted.ts';
import { isBeingWritten, type Occasion } from './draft.ts';
import type { LedgerEntry } from './ledger.ts';
import { type RevisionSample, revisionBeforePrune, sampleRevisions } from './look-back.ts';
import { entriesOnceQuiet, savePast } from './past.ts';
import { SnapshotQueue } from './queue.ts';
import { SnapshotStore, type StoreOptions } from './store.ts';
import { crdState } from './survey.ts';

/** Left of a call's time for the decision and the answer. */
const MARGIN_MS = 100;
const SWEEP_MS = 30_000;
/** How long a stopping server waits for the snapshots that are under way. */
const DRAIN_MS = 10_000;
/** About what a waiting delete holds in memory. */
const DELETE_BYTES = 8192;

export interface SnapshotsOptions extends StoreOptions {
  log: Logger;
  metrics: Pick<Metrics, 'snapshotTaken' | 'snapshotSpace'>;
}

/** `failure` completes the sentence "no snapshot was taken: ...". With `retry`, one is still being made. */
export type SnapshotResult = { id: string } | { failure: string; retry: boolean };

/** What is kept of a review while its snapshot waits. For a delete that is little, so hundreds can wait at once. */
interface Ask {
  name: string;
  uid?: string;
  reason: SnapshotReason;
  user: string;
  update?: Update;
  bytes: number;
}

/** Saves a CRD and its objects before they are lost. Failures are logged and counted, and never thrown. */
export class Snapshots {
  readonly #options: SnapshotsOptions;
  readonly #store: SnapshotStore;
  readonly #queue = new SnapshotQueue();
  /** By CRD: how far the snapshot under way has got, and why the last one failed. */
  readonly #progress = new Map<string, string>();
  readonly #failures = new LRUCache<string, string>({ max: 100, ttl: 10 * 60_000 });
  readonly #stopped = new AbortController();
  readonly #recentRevisions: () => RevisionSample[];

  constructor(options: SnapshotsOptions) {
    this.#options = options;
    this.#store = new SnapshotStore(options, (bytes) => options.metrics.snapshotSpace(bytes, options.maxBytes));
    options.metrics.snapshotSpace(0, options.maxBytes);
    this.#recentRevisions = sampleRevisions(options.api, this.#stopped.signal);
    void this.#sweepUntilStopped();
  }

  /** Settles before the call's deadline. A snapshot that takes longer goes on, and a retry builds on it. */
  async beforeLoss(change: Change, call: Call<unknown>): Promise<SnapshotResult> {
    const ask = askOf(change, call, 'admitted');
    const deadline = call.deadline - MARGIN_MS;
    const reviewedState = crdState(change.before);
    const earlierFailure = this.#failures.get(ask.name);
    const isBehindAnother = this.#queue.has(ask.name);
    const saving = this.#save(ask, async (occasion) => {
      if (Date.now() > deadline) {
        if (crdState(occasion.crd) !== reviewedState) throw new Error('the change was made before its turn came');
        // The snapshot that held this one up is there for the retry to build on.
        if (isBehindAnother) return undefined;
      }
      return saveAdmitted(this.#store, occasion, deadline);
    });
    const result = await unlessLate(saving, deadline);
    if (result) return result;
    // Or else a client would be told to retry for ever for a snapshot that always fails after its request has ended.
    if (earlierFailure) return { failure: earlierFailure, retry: false };
    const progress = this.#progress.get(ask.name) ?? 'no objects yet';
    return { failure: `it was not ready in time, and is still being made (${progress})`, retry: true };
  }

  /** Saves the objects in the background, as they were at the revision of the count that denied the delete. */
  afterDeniedDelete(change: Change, resourceVersion: string | undefined, call: Call<unknown>): void {
    const ask = askOf(change, call, 'denied');
    void this.#save(ask, (occasion) => savePast(this.#store, { ...occasion, resourceVersion }));
  }

  /** Saves the objects that a GitOps tool deleted just before their CRD's delete was counted. */
  lookBack(change: Change, countedAt: string, reason: SnapshotReason, call: Call<unknown>): void {
    if (!isDeployedByGitOps(change.before.metadata)) return;
    const samples = this.#recentRevisions();
    void this.#save(askOf(change, call, reason), async (occasion) => {
      const resourceVersion = await revisionBeforePrune(this.#options.api, occasion.crd, samples, countedAt);
      return resourceVersion ? savePast(this.#store, { ...occasion, resourceVersion }) : undefined;
    });
  }

  /** Once a CRD is gone, its objects cannot be read at any revision, so any replica's snapshot gets time to finish. */
  async beforeEmptyDelete({ before }: Change, { deadline, signal }: Call<unknown>): Promise<void> {
    const { name } = before.metadata;
    const finishing = this.#queue
      .idle(name)
      .then(() => entriesOnceQuiet(this.#store, name, signal))
      .then((entries) => this.#takeOver(entries))
      // The sweep reports an index that cannot be read, and that is no reason to hold up a harmless delete.
      .catch(() => {});
    await unlessLate(finishing, deadline - MARGIN_MS);
  }

  async stop(): Promise<void> {
    this.#stopped.abort();
    await unlessLate(this.#queue.idle(), Date.now() + DRAIN_MS);
  }

  async #save(
    { name, uid, reason, user, update, bytes }: Ask,
    save: (occasion: Occasion) => Promise<LedgerEntry | undefined>,
  ): Promise<SnapshotResult | undefined> {
    const { log, metrics, api } = this.#options;
    const about = { crd: name, operation: update?.type ?? 'delete', reason, user };
    const progress = (_: string, done: number, total = done): void => {
      this.#progress.set(name, `${numeral(done)} of ${numeral(total)} objects`);
    };
    const run = async (): Promise<LedgerEntry | undefined> => {
      const crd = await findExactCrd(api, name);
      if (!crd || crd.metadata.uid !== uid) throw new Error('this cluster has no such CRD');
      const change = update ?? { type: 'delete', before: crd };
      return save({ crd, change, reason, user, progress }).finally(() => this.#progress.delete(name));
    };
    try {
      const entry = await this.#queue.add({ crd: name, reason, bytes }, run);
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

  /** Saves the denied deletes whose server was killed midway. etcd keeps their revision for about five minutes. */
  async #takeOver(entries: LedgerEntry[]): Promise<void> {
    for (const entry of entries) {
      const { crd: name, uid, stage, denial } = entry;
      if (!denial || stage !== 'writing' || isBeingWritten(entry)) continue;
      const { user, resourceVersion } = denial;
      const ask: Ask = { name, uid, reason: 'denied', user, bytes: DELETE_BYTES };
      await this.#save(ask, (occasion) => savePast(this.#store, { ...occasion, resourceVersion }));
    }
  }

  async #sweep(): Promise<void> {
    await this.#takeOver(await this.#store.ledger.entries());
    await this.#store.tidy();
  }

  async #sweepUntilStopped(): Promise<void> {
    const { log, maxAgeMs } = this.#options;
    const { signal } = this.#stopped;
    let reported: string | undefined;
    while (!signal.aborted) {
      const problem = await this.#sweep().then(() => undefined, causeOf);
      if (problem && problem !== reported) log.warn({ problem }, 'old snapshots cannot be removed');
      reported = problem;
      const pause = Math.min(SWEEP_MS, Math.max(1000, maxAgeMs / 4));
      await sleep(pause, undefined, { signal, ref: false }).catch(() => {});
    }
  }
}

function askOf(change: Change, { request, bytes }: Call<unknown>, reason: SnapshotReason): Ask {
  const { name, uid } = change.before.metadata;
  const ask = { name, uid, reason, user: clip(oneLine(request.userInfo.username ?? 'unknown'), 300) };
  return change.type === 'update' ? { ...ask, update: change, bytes } : { ...ask, bytes: DELETE_BYTES };
}

/** Undefined at the deadline. The work goes on. */
async function unlessLate<T>(work: Promise<T>, deadline: number): Promise<T | undefined> {
  const settled = new AbortController();
  const late = sleep(Math.max(0, deadline - Date.now()), undefined, { signal: settled.signal }).catch(() => undefined);
  return Promise.race([work, late]).finally(() => settled.abort());
}

function causeOf(error: unknown): string {
  const cause = clip(oneLine(messageOf(error)), 300);
  // A conversion webhook's own words may quote an object.
  if (cause.includes('conversion webhook for')) return 'the conversion webhook failed';
  return lacksPermission(error) ? `the server lacks a permission (${cause})` : cause;
}
