import pLimit from 'p-limit';
import pMap from 'p-map';
import type { Api } from '../../client/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { partName } from '../../recovery/snapshots/format.ts';
import { createSecret, deleteSecret, secretExists } from '../../recovery/snapshots/secrets.ts';
import { byteSize } from '../../recovery/snapshots/size.ts';
import type { Part } from '../../recovery/snapshots/write.ts';
import { CONCURRENCY } from '../../util/progress.ts';
import { Ledger, type LedgerEntry, type LedgerPage } from './ledger.ts';
import {
  ABANDONED_MS,
  crowded,
  hardLimit,
  IN_FLIGHT_MS,
  isDue,
  mayGiveWay,
  type SnapshotLimits,
  totalBytes,
} from './retention.ts';
import { crdState } from './survey.ts';

const NEARLY_FULL = 0.8;
const RECOUNT_MS = 5 * 60_000;

export interface StoreOptions extends SnapshotLimits {
  api: Api;
  name: string;
  namespace: string;
}

class NoRoom extends Error {
  /** The entries of which some would have to go. */
  readonly crowd: LedgerEntry[];

  constructor(crowd: LedgerEntry[], maxBytes: number) {
    const held = `${crowd.length - 1} snapshots that must be kept`;
    super(`the space of ${byteSize(maxBytes)} is taken by ${held}: raise snapshots.maxSize, or delete some`);
    this.crowd = crowd;
  }
}

/** Keeps the Secrets and their index in step, and within the limits. */
export class SnapshotStore {
  readonly api: Api;
  readonly install: string;
  readonly ledger: Ledger;
  readonly limits: SnapshotLimits;
  readonly #namespace: string;
  readonly #clearing = pLimit(1);
  #recountedAt = 0;

  constructor(options: StoreOptions, onUsage: (bytes: number) => void) {
    this.api = options.api;
    this.install = options.name;
    this.ledger = new Ledger(options.api, options, ({ entries }) => onUsage(totalBytes(entries)));
    this.limits = options;
    this.#namespace = options.namespace;
  }

  /** Lists a snapshot that has no parts yet, if `condition` holds, and says whether it did. */
  claim(entry: LedgerEntry, condition: (entries: LedgerEntry[]) => boolean): Promise<boolean> {
    return this.ledger.update((page) => {
      const refusal = hardLimit(page, entry, this.limits.maxBytes);
      if (refusal) throw new Error(refusal);
      if (!condition(page.entries)) return false;
      page.entries.push({ ...entry, touchedAt: Date.now() });
      return true;
    });
  }

  /** Books the part's space in `entry` and the index, then writes it. */
  async addPart(entry: LedgerEntry, { secret, bytes }: Part): Promise<void> {
    const grown = { ...entry, parts: entry.parts + 1, bytes: entry.bytes + bytes };
    for (;;) {
      try {
        await this.ledger.update((page) => this.#book(page, grown, bytes));
        break;
      } catch (error) {
        if (!(error instanceof NoRoom && (await this.#clearing(() => this.#makeRoom(error.crowd, grown))))) throw error;
      }
    }
    Object.assign(entry, grown);
    await createSecret(this.api, this.#namespace, secret);
  }

  /** Changes an entry if it is still there and `condition` holds, and says whether it did. */
  amend(id: string, fields: Partial<LedgerEntry>, condition = (_: LedgerEntry) => true): Promise<boolean> {
    return this.ledger.update(({ entries }) => {
      const entry = entries.find((other) => other.id === id && other.stage !== 'removing');
      if (!entry || !condition(entry)) return false;
      Object.assign(entry, fields);
      return true;
    });
  }

  /** False if someone has deleted any of its Secrets. */
  async isIntact(entry: LedgerEntry): Promise<boolean> {
    const exists = (name: string): Promise<boolean> => secretExists(this.api, this.#namespace, name);
    return (await pMap(this.#partNames(entry), exists, { concurrency: CONCURRENCY })).every(Boolean);
  }

  /** Removes a snapshot, unless `condition` fails on the index as it then is. Says whether it is gone. */
  async remove(id: string, condition: (entry: LedgerEntry, entries: LedgerEntry[]) => boolean): Promise<boolean> {
    // Marked first, so that no replica comes to rely on it while its parts are going.
    const marked = await this.ledger.update(({ entries }) => {
      const entry = entries.find((other) => other.id === id);
      if (entry && condition(entry, entries)) entry.stage = 'removing';
      return entry;
    });
    if (marked?.stage === 'removing') await this.discard(marked);
    return !marked || marked.stage === 'removing';
  }

  /** The last part goes first, so what is left meanwhile shows as cut short. */
  async discard(entry: LedgerEntry): Promise<void> {
    for (const name of this.#partNames(entry).reverse()) await deleteSecret(this.api, this.#namespace, name);
    await this.ledger.update((page) => {
      page.entries = page.entries.filter(({ id }) => id !== entry.id);
    });
  }

  /** The routine upkeep. */
  async tidy(): Promise<void> {
    await this.#sweep();
    if (Date.now() - this.#recountedAt < RECOUNT_MS) return;
    const entries = await this.ledger.entries();
    // So that the alert on space ends once someone has deleted snapshots by hand.
    if (totalBytes(entries) < this.limits.maxBytes * NEARLY_FULL) return;
    this.#recountedAt = Date.now();
    await this.#removeBroken(entries);
  }

  /** Learns which admitted changes were made, and removes what is too old or was cut short. Says if any went. */
  async #sweep(): Promise<boolean> {
    for (const entry of await this.ledger.entries()) await this.#settle(entry);
    const due = (entry: LedgerEntry, all: LedgerEntry[]): boolean =>
      isDue(entry, all, this.limits.maxAgeMs, Date.now());
    const entries = await this.ledger.entries();
    let removed = false;
    for (const entry of entries) if (due(entry, entries) && (await this.remove(entry.id, due))) removed = true;
    return removed;
  }

  #partNames({ id, parts }: LedgerEntry): string[] {
    return Array.from({ length: parts }, (_, index) => partName(this.install, id, index + 1));
  }

  #book(page: LedgerPage, entry: LedgerEntry, bytes: number): void {
    const { maxBytes } = this.limits;
    const isListed = (id: string, stage: LedgerEntry['stage']): boolean =>
      page.entries.some((other) => other.id === id && other.stage === stage);
    if (entry.parts > 1 && !isListed(entry.id, 'writing')) throw new Error('it was removed while it was being written');
    if (entry.holds?.base && !isListed(entry.holds.base, 'saved')) throw new Error('its base was removed meanwhile');
    const refusal = hardLimit(page, entry, maxBytes);
    if (refusal) throw new Error(refusal);
    page.entries = [...page.entries.filter(({ id }) => id !== entry.id), { ...entry, touchedAt: Date.now() }];
    page.written.bytes += bytes;
    const crowd = crowded(page.entries, entry, maxBytes);
    if (crowd) throw new NoRoom(crowd, maxBytes);
  }

  /** Removes at least one snapshot that is safe to lose, or returns false. */
  async #makeRoom(crowd: LedgerEntry[], writer: LedgerEntry): Promise<boolean> {
    if (await this.#sweep()) return true;
    const entries = await this.ledger.entries();
    const others = crowd.filter(({ id }) => id !== writer.id);
    const candidates = entries.filter(({ id }) => others.some((other) => other.id === id));
    if (candidates.length < others.length) return true;
    const givesWay = (entry: LedgerEntry, all: LedgerEntry[]): boolean => mayGiveWay(entry, all, writer, Date.now());
    for (const entry of candidates.filter((candidate) => givesWay(candidate, entries))) {
      if (!(await this.#isOnlyCopy(entry)) && (await this.remove(entry.id, givesWay))) return true;
    }
    return this.#removeBroken(candidates);
  }

  /** Frees the space of snapshots whose Secrets someone has deleted, and says if there were any. */
  async #removeBroken(entries: LedgerEntry[]): Promise<boolean> {
    const saved = entries.filter(({ stage }) => stage === 'saved');
    const intact = await pMap(saved, (entry) => this.isIntact(entry), { concurrency: CONCURRENCY });
    const broken = saved.filter((_, index) => !intact[index]);
    for (const { id } of broken) await this.remove(id, () => true);
    return broken.length > 0;
  }

  async #settle(entry: LedgerEntry): Promise<void> {
    const idle = Date.now() - entry.touchedAt;
    if (entry.stage === 'writing' && idle > ABANDONED_MS && entry.holds && (await this.isIntact(entry))) {
      // Its writer was killed between the last part and the index.
      await this.amend(entry.id, { stage: 'saved' });
    }
    if (entry.stage !== 'saved' || entry.reason !== 'admitted' || entry.fate) return;
    const live = await findCrd(this.api, entry.crd);
    if (!live || crdState(live) !== entry.crdState) {
      await this.amend(entry.id, { fate: entry.overtaken ? 'spare' : 'needed' });
    } else if (idle > IN_FLIGHT_MS) {
      await this.amend(entry.id, { fate: 'unused' }, ({ touchedAt }) => touchedAt === entry.touchedAt);
    }
  }

  /** A delete that was not made may still have cost the objects, since tools go on to delete them one by one. */
  async #isOnlyCopy({ id, crd, uid, operation, holds, overtaken }: LedgerEntry): Promise<boolean> {
    if (operation !== 'delete' || overtaken) return false;
    const live = await findCrd(this.api, crd);
    if (live && live.metadata.uid === uid && !live.metadata.deletionTimestamp) {
      const counted = await clusterSource(this.api)
        .count(live)
        .catch(() => undefined);
      if (counted?.total === undefined) return true;
      if (counted.total >= (holds?.objects ?? 0)) return false;
    }
    await this.amend(id, { fate: 'needed' });
    return true;
  }
}
