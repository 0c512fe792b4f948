import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import pMap from 'p-map';
import type { Logger } from 'pino';
import type { Api } from '../../client/api.ts';
import { isConversionFailure } from '../../client/errors.ts';
import { lacksPermission } from '../../cluster/failures.ts';
import { clip, oneLine } from '../../kube/text.ts';
import type { CopySink } from '../../recovery/copy/write.ts';
import { newSnapshotId, partName, REQUESTED_FILE, type SnapshotOrigin } from '../../recovery/snapshots/format.ts';
import { createSecret, deleteSecret, secretExists } from '../../recovery/snapshots/secrets.ts';
import { SnapshotWriter } from '../../recovery/snapshots/write.ts';
import { messageOf } from '../../util/errors.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import type { Metrics } from '../metrics.ts';
import { moveEarlierEntries } from './earlier-index.ts';
import { type Coverage, type IndexEntry, SnapshotIndex } from './entries.ts';
import { totalBytes, whyNoRoom, whyOverShare } from './space.ts';

/** A writer that has added no part for this long was killed. */
const ABANDONED_MS = 2 * 60_000;
/** The time that a Secret gets to follow its entry. */
const FIRST_PART_MS = 2000;
/** Until etcd has been compacted, even a snapshot that failed takes space there. */
const COMPACTION_MS = 5 * 60_000;
/** From this share of the space on, the server looks for snapshots that someone has deleted. */
const NEARLY_FULL = 0.8;

export interface StoreOptions {
  api: Api;
  name: string;
  namespace: string;
  maxAgeMs: number;
  maxBytes: number;
  log: Logger;
  metrics: Pick<Metrics, 'snapshotTaken' | 'snapshotSpace'>;
  signal: AbortSignal;
}

/** The change that snapshots are made for. */
export interface SavedChange {
  origin: Omit<SnapshotOrigin, 'id' | 'createdAt'>;
  /** Equal for the retries of one change, for as long as the CRD stays as it is. */
  change: string;
  /** Of an update: the content of `requested.json`. */
  requested?: string;
  /** No loop can cause it, so it is not held to the CRD's share of the space. */
  isDeliberate: boolean;
}

export interface Filled {
  objects: number;
  notes: string[];
  covers: Coverage;
}

/** Keeps the Secrets and their index in step, and within the limits. */
export class SnapshotStore {
  readonly api: Api;
  readonly index: SnapshotIndex;
  readonly #options: StoreOptions;
  /** By change: how large its snapshot had grown when the space ran out. A retry does not write all that again. */
  readonly #outgrown = new LRUCache<string, number>({ max: 1000, ttl: COMPACTION_MS });
  readonly #inTurn = pLimit(1);
  readonly #foundWhole = new WeakSet<IndexEntry>();
  #checkedAt = 0;

  constructor(options: StoreOptions) {
    this.api = options.api;
    this.index = new SnapshotIndex(options.api, options, options.signal);
    this.#options = options;
    this.#reportSpace();
  }

  /** Saves the files that `fill` writes as one snapshot. If anything fails, nothing is left behind. */
  async write(
    { origin, change, requested, isDeliberate }: SavedChange,
    { time, isCopy }: { time: Date; isCopy?: boolean },
    fill: (sink: CopySink) => Promise<Filled>,
  ): Promise<IndexEntry> {
    const { api, name, namespace, log, metrics } = this.#options;
    const { crd, uid, loss, operation, precaution } = origin;
    const id = newSnapshotId(time);
    const size = { createdAt: time.getTime(), touchedAt: 0, parts: 0, bytes: 0 };
    const entry: IndexEntry = { id, crd, uid, loss, operation, precaution, change, isCopy, ...size };
    await this.index.loaded();
    await this.#makeRoom({ ...entry, bytes: this.#outgrown.get(change) ?? 0 }, isDeliberate);

    const writer = new SnapshotWriter(name, { ...origin, id, isCopy, createdAt: time.toISOString() }, async (part) => {
      Object.assign(entry, { touchedAt: Date.now(), parts: entry.parts + 1, bytes: entry.bytes + part.bytes });
      await this.#book(entry, isDeliberate);
      await createSecret(api, namespace, part.secret);
    });
    try {
      const { objects, notes, covers } = await fill((...file) => writer.add(...file));
      if (requested) await writer.add(REQUESTED_FILE, [requested]);
      entry.covers = covers;
      await writer.seal({ objects, notes });
      metrics.snapshotTaken(origin.reason, 'saved');
      log.info({ ...origin, snapshot: id, objects, bytes: entry.bytes }, 'snapshot saved');
      return entry;
    } catch (error) {
      // If this fails too, a later sweep finds the entry.
      if (entry.parts > 0) await this.#discard(entry).catch(() => {});
      throw error;
    } finally {
      this.#reportSpace();
    }
  }

  /** Logs and counts a snapshot that was not made, and returns the cause in words that a denial may show. */
  failed(origin: Pick<SnapshotOrigin, 'crd' | 'operation' | 'reason' | 'user'>, error: unknown): string {
    const problem = causeOf(error);
    this.#options.metrics.snapshotTaken(origin.reason, 'failed');
    this.#options.log.warn({ ...origin, problem }, 'no snapshot was made');
    return problem;
  }

  /** The newest snapshot that passes `test` and is whole. Its writer may have been killed, or a Secret deleted. */
  async newest(test: (entry: IndexEntry) => unknown): Promise<IndexEntry | undefined> {
    await this.index.loaded();
    for (const entry of this.index.entries.filter((one) => one.covers && test(one)).reverse()) {
      if (await this.#isWhole(entry)) return entry;
    }
    return undefined;
  }

  /** Removes what was cut short, and what is too old unless `isKept`. */
  async sweep(isKept: (entry: IndexEntry) => boolean): Promise<void> {
    const { api, maxAgeMs, maxBytes } = this.#options;
    await this.index.loaded();
    for (const entry of this.index.entries) {
      const isOld = Date.now() - entry.createdAt > maxAgeMs && !isKept(entry);
      if (isOld || (await this.#wasCutShort(entry))) await this.#discard(entry);
    }
    // So that the alert on space ends once someone has deleted snapshots by hand.
    if (totalBytes(this.index.entries) > maxBytes * NEARLY_FULL && Date.now() - this.#checkedAt > COMPACTION_MS) {
      this.#checkedAt = Date.now();
      await this.#discardBroken();
    }
    await moveEarlierEntries(api, this.#options, this.index);
    this.#reportSpace();
  }

  /** Writes the entry, once there is room for it. */
  async #book(entry: IndexEntry, isDeliberate: boolean): Promise<void> {
    const { written } = await this.#inTurn(async () => {
      await this.#makeRoom(entry, isDeliberate).catch((error: unknown) => {
        if (entry.parts > 1) this.#outgrown.set(entry.change ?? '', entry.bytes);
        throw error;
      });
      return { written: this.index.write(entry, entry.parts === 1) };
    });
    await written;
  }

  async #makeRoom(entry: IndexEntry, isDeliberate: boolean): Promise<void> {
    const { maxBytes } = this.#options;
    const others = (): IndexEntry[] => this.index.entries.filter(({ id }) => id !== entry.id);
    if (!isDeliberate) await this.#require(() => whyOverShare(others(), entry, maxBytes), entry.crd);
    const problem = (among = others()): string | undefined => whyNoRoom(among, entry.bytes, maxBytes);
    const givesWay = ({ precaution, covers }: IndexEntry): boolean =>
      Boolean(precaution && covers && !entry.precaution);
    await this.#require(() => problem(others().filter((other) => !givesWay(other))));
    for (const other of problem() ? others().filter(givesWay) : []) if (problem()) await this.#discard(other);
  }

  /** Rejects with the problem, unless it ends with the entries of snapshots that someone has deleted. */
  async #require(problem: () => string | undefined, crd?: string): Promise<void> {
    if (problem()) await this.#discardBroken(crd);
    if (problem()) throw new Error(problem());
  }

  async #discardBroken(crd?: string): Promise<void> {
    const entries = this.index.entries.filter((entry) => entry.covers && (!crd || entry.crd === crd));
    const check = async (entry: IndexEntry): Promise<void> => {
      const idle = Date.now() - entry.touchedAt;
      // The last part of a new one may still be on its way.
      const written = idle > ABANDONED_MS ? entry : { ...entry, parts: 1 };
      if (idle > FIRST_PART_MS && !(await this.#isWhole(written))) await this.#discard(entry);
    };
    await pMap(entries, check, { concurrency: CONCURRENCY });
  }

  /** A writer that is killed between its last entry and its last part leaves the earlier parts behind. */
  async #wasCutShort(entry: IndexEntry): Promise<boolean> {
    if (Date.now() - entry.touchedAt < ABANDONED_MS) return false;
    if (!entry.covers) return true;
    if (entry.parts === 1 || this.#foundWhole.has(entry)) return false;
    if (await this.#isWhole(entry)) this.#foundWhole.add(entry);
    return !this.#foundWhole.has(entry);
  }

  async #isWhole(entry: IndexEntry): Promise<boolean> {
    const exists = (name: string): Promise<boolean> => secretExists(this.api, this.#options.namespace, name);
    return (await pMap(this.#partNames(entry), exists, { concurrency: CONCURRENCY })).every(Boolean);
  }

  /** The last part goes first, so what is left meanwhile shows as cut short. */
  async #discard(entry: IndexEntry): Promise<void> {
    for (const name of this.#partNames(entry).reverse()) await deleteSecret(this.api, this.#options.namespace, name);
    await this.index.remove(entry.id);
  }

  #partNames({ id, parts }: IndexEntry): string[] {
    return Array.from({ length: parts }, (_, index) => partName(this.#options.name, id, index + 1));
  }

  #reportSpace(): void {
    this.#options.metrics.snapshotSpace(totalBytes(this.index.entries), this.#options.maxBytes);
  }
}

export function causeOf(error: unknown): string {
  // A conversion webhook's own words may quote an object.
  if (isConversionFailure(error)) return 'the conversion webhook failed';
  const cause = clip(oneLine(messageOf(error)), 300);
  return lacksPermission(error) ? `the server lacks a permission (${cause})` : cause;
}
