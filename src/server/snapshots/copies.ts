import pLimit from 'p-limit';
import { byteBudget } from '../../client/list-parts.ts';
import { poll } from '../../client/poll.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { numeral } from '../../kube/text.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { type CopyOptions, writeCopy } from '../../recovery/copy/write.ts';
import { fingerprint, type IndexEntry, MAX_FINGERPRINTS } from './entries.ts';
import type { SavedChange, SnapshotStore } from './store.ts';

const AT_ONCE = 4;
/** The JSON that the copies work on between them. Each keeps its last part, parsed and written out again, while it waits. */
const PAGE_BUDGET_BYTES = 2 ** 20;
/** A replica whose copy has not grown for this long may have been killed. */
const SILENCE_MS = 15_000;
/** After this, a retry makes a new copy, which then has its full age before it. */
const REUSE_MS = 10 * 60_000;

/**
 * Snapshots of living objects. One that outlasts its request goes on, and a retry on any replica builds on it. That is
 * how a change gets through on a large collection.
 */
export class Copies {
  readonly #store: SnapshotStore;
  readonly #reuseMs: number;
  readonly #places = pLimit(AT_ONCE);
  readonly #budget = byteBudget(PAGE_BUDGET_BYTES);
  /** By change. */
  readonly #running = new Map<string, { result: Promise<IndexEntry>; progress: string }>();

  constructor(store: SnapshotStore, maxAgeMs: number) {
    this.#store = store;
    this.#reuseMs = Math.min(REUSE_MS, maxAgeMs / 4);
  }

  /** The copy that an earlier try of this change made. If it is still being made, this waits for it. */
  async earlier(change: string): Promise<IndexEntry | undefined> {
    const running = this.#running.get(change);
    if (running) return running.result;
    for await (const _ of poll({ everyMs: 100 })) if (!this.#beingMade(change)) break;
    return this.finished(change);
  }

  finished(change: string): Promise<IndexEntry | undefined> {
    return this.#store.newest(
      (entry) => entry.isCopy && entry.change === change && Date.now() - entry.createdAt < this.#reuseMs,
    );
  }

  /** Saves the objects that `keep` passes, or all. `reviewed` is the CRD that the change was judged on. */
  make(loss: SavedChange, reviewed: ObjectMeta, keep?: CopyOptions['keep']): Promise<IndexEntry> {
    let running = this.#running.get(loss.change);
    if (!running) {
      const result = this.#places(() => this.#write(loss, reviewed, keep));
      running = { result: result.finally(() => this.#running.delete(loss.change)), progress: 'no objects yet' };
      this.#running.set(loss.change, running);
    }
    return running.result;
  }

  /** How far the copy for this change has got, if one is being made. */
  progressOf(change: string): string | undefined {
    const elsewhere = this.#beingMade(change);
    return this.#running.get(change)?.progress ?? (elsewhere && `${elsewhere.parts} Secrets so far`);
  }

  #beingMade(change: string): IndexEntry | undefined {
    return this.#store.index.entries.find(
      (entry) => entry.isCopy && entry.change === change && !entry.covers && Date.now() - entry.touchedAt < SILENCE_MS,
    );
  }

  async #write(loss: SavedChange, reviewed: ObjectMeta, keep?: CopyOptions['keep']): Promise<IndexEntry> {
    const { api } = this.#store;
    const crd = await findExactCrd(api, reviewed.name);
    if (!crd || crd.metadata.uid !== reviewed.uid || crd.metadata.generation !== reviewed.generation) {
      throw new Error('the CRD changed before its objects were read');
    }
    const fingerprints = new Set<string>();
    const options: CopyOptions = {
      time: new Date(),
      budget: this.#budget,
      keep: (object, version) => {
        if (!loss.requested && fingerprints.size <= MAX_FINGERPRINTS) fingerprints.add(fingerprint(object.metadata));
        return keep?.(object, version) ?? true;
      },
      progress: (_, done, total = done) => {
        const running = this.#running.get(loss.change);
        if (running) running.progress = `${numeral(done)} of ${numeral(total)} objects`;
      },
    };
    return this.#store.write(loss, { time: options.time, isCopy: true }, async (sink) => {
      const { manifest, notes } = await writeCopy(api, crd, sink, options);
      const named = fingerprints.size <= MAX_FINGERPRINTS ? [...fingerprints] : undefined;
      return {
        objects: manifest.objects,
        notes,
        covers: { writtenThrough: manifest.resourceVersion, fingerprints: named },
      };
    });
  }
}
