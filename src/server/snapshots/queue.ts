import pLimit from 'p-limit';
import type { SnapshotReason } from '../../recovery/snapshots/format.ts';

/** Each running snapshot holds a few pages of objects in memory. */
const AT_ONCE: Record<SnapshotReason, number> = { admitted: 4, denied: 4 };
/** A waiting update holds its review. */
const MAX_WAITING_BYTES = 32 * 2 ** 20;
const MAX_PER_CRD: Record<SnapshotReason, number> = { admitted: 32, denied: 8 };

/** Makes one CRD's snapshots in turn, so that each can build on the last. Denied deletes have places of their own. */
export class SnapshotQueue {
  readonly #places = { admitted: pLimit(AT_ONCE.admitted), denied: pLimit(AT_ONCE.denied) };
  readonly #bytes = { admitted: 0, denied: 0 };
  readonly #lines = new Map<string, { length: number; last: Promise<unknown> }>();

  has(crd: string): boolean {
    return this.#lines.has(crd);
  }

  /** Rejects at once if too many are waiting. A retry loop of denied deletes is passed over instead. */
  async add<T>(
    { crd, reason, bytes }: { crd: string; reason: SnapshotReason; bytes: number },
    work: () => Promise<T>,
  ): Promise<T | undefined> {
    const line = this.#lines.get(crd) ?? { length: 0, last: Promise.resolve() };
    const isLong = line.length >= MAX_PER_CRD[reason];
    if (isLong && reason === 'denied') return undefined;
    if (isLong || this.#bytes[reason] + bytes > MAX_WAITING_BYTES) throw new Error('too many snapshots are waiting');
    const result = line.last.then(() => this.#places[reason](work));
    line.last = result.catch(() => {});
    line.length++;
    this.#lines.set(crd, line);
    this.#bytes[reason] += bytes;
    try {
      return await result;
    } finally {
      this.#bytes[reason] -= bytes;
      if (--line.length === 0) this.#lines.delete(crd);
    }
  }

  /** Resolves once the snapshots that have been asked for so far have ended: this CRD's, or all. */
  async idle(crd?: string): Promise<void> {
    const lines = crd === undefined ? [...this.#lines.values()] : [this.#lines.get(crd)];
    await Promise.all(lines.map((line) => line?.last));
  }
}
