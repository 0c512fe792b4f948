/**
 * The limits on snapshots. The snapshot of a loss is the only copy, so it goes by age alone: when the space is used
 * up, only precautions give way, and then the new snapshot fails.
 */
import { byteSize } from '../../recovery/snapshots/size.ts';
import type { IndexEntry } from './entries.ts';

const MAX_SNAPSHOTS = 5000;
/** What one CRD may take with snapshots that a loop can cause, such as two owners that keep overwriting it. */
const SHARE = { snapshots: 100, ofSpace: 1 / 4 };

export function totalBytes(entries: IndexEntry[]): number {
  return entries.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** Why a snapshot of this size cannot stand beside the others. */
export function whyNoRoom(others: IndexEntry[], bytes: number, maxBytes: number): string | undefined {
  if (bytes > maxBytes) return `it would be larger than snapshots.maxSize, which is ${byteSize(maxBytes)}`;
  if (others.length >= MAX_SNAPSHOTS) return `there are ${MAX_SNAPSHOTS} snapshots, which is the limit: delete some`;
  if (totalBytes(others) + bytes <= maxBytes) return undefined;
  const kept = `${others.length} snapshots that must be kept`;
  return `the space of ${byteSize(maxBytes)} is taken by ${kept}: raise snapshots.maxSize, or delete some`;
}

/** Why the CRD gets no further snapshot of this size, of the kind that a loop can cause. Its first is always allowed. */
export function whyOverShare(others: IndexEntry[], { crd, bytes }: IndexEntry, maxBytes: number): string | undefined {
  const own = others.filter((entry) => entry.crd === crd && !entry.precaution);
  const fits = own.length < SHARE.snapshots && totalBytes(own) + bytes <= maxBytes * SHARE.ofSpace;
  if (own.length === 0 || fits) return undefined;
  const taken = `${own.length} snapshots of ${byteSize(totalBytes(own))} in all`;
  return `this CRD has ${taken}, and another would exceed its share: stop whatever keeps changing or deleting it, and delete some`;
}
