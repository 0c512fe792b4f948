/**
 * Which snapshots stay. One that may be the only copy of something is kept for its full age: when the space is used
 * up, it is the new snapshot that fails. A review proves nothing, since anything on the pod network can post one that
 * claims an approval, so a snapshot earns this protection from what then happens to the CRD.
 */
import type { SnapshotReason } from '../../recovery/snapshots/format.ts';
import { byteSize } from '../../recovery/snapshots/size.ts';
import type { LedgerEntry, LedgerPage } from './ledger.ts';

/** The API server gives up a request after a minute, so by then an admitted change has been made or never will be. */
export const IN_FLIGHT_MS = 60_000;
/** A writer that has been silent for this long was killed. */
export const ABANDONED_MS = 60_000;
/** How long the snapshot of an update that was not made waits for a retry. */
const UNUSED_MS = 10 * 60_000;
/** Keeps the index well under a ConfigMap's limit. */
const MAX_ENTRIES = 800;
/** What may be written between two of etcd's compactions, unless `maxBytes` needs more. */
const WRITE_BUDGET = 256 * 2 ** 20;
/** Denied deletes get half of each limit, so that they can never crowd out an admitted change. */
const SHARE: Record<SnapshotReason, number> = { admitted: 1, denied: 0.5 };

export interface SnapshotLimits {
  maxAgeMs: number;
  maxBytes: number;
}

export function totalBytes(entries: LedgerEntry[]): number {
  return entries.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** The entries of which some must go before the index is within its limits. Undefined if it is. */
export function crowded(entries: LedgerEntry[], writer: LedgerEntry, maxBytes: number): LedgerEntry[] | undefined {
  const exceeds = (group: LedgerEntry[], share: number): boolean =>
    totalBytes(group) > maxBytes * share || group.length > MAX_ENTRIES * share;
  const denied = entries.filter(({ reason }) => reason === 'denied');
  if (writer.reason === 'denied' && exceeds(denied, SHARE.denied)) return denied;
  return exceeds(entries, SHARE.admitted) ? entries : undefined;
}

/** Why no amount of clearing up would let the writer go on. */
export function hardLimit({ written }: LedgerPage, writer: LedgerEntry, maxBytes: number): string | undefined {
  const share = SHARE[writer.reason];
  if (writer.bytes > maxBytes * share) return `it would be larger than the limit of ${byteSize(maxBytes * share)}`;
  if (written.bytes <= Math.max(WRITE_BUDGET, 2 * maxBytes) * share) return undefined;
  return `snapshots have written ${byteSize(written.bytes)} to etcd in five minutes, which is their limit`;
}

export function isBase({ id }: LedgerEntry, entries: LedgerEntry[]): boolean {
  return entries.some(({ holds }) => holds?.base === id);
}

/** Whether the entry's own state lets it go. The snapshot of a delete also stays if its objects have gone. */
export function mayGiveWay(entry: LedgerEntry, entries: LedgerEntry[], writer: LedgerEntry, now: number): boolean {
  if (entry.stage !== 'saved' || isBase(entry, entries) || entry.id === writer.holds?.base) return false;
  if (entry.reason === 'admitted')
    return entry.fate === 'unused' || (entry.overtaken === true && entry.fate !== 'needed');
  // The objects may be about to go, as they do just after a denied `kubectl delete -f`.
  return entry.fate !== 'needed' && (writer.reason === 'admitted' || now - entry.touchedAt > IN_FLIGHT_MS);
}

/** Whether a new request may rely on the entry: it must have most of its life before it. */
export function isFresh({ createdAt }: LedgerEntry, { maxAgeMs }: SnapshotLimits): boolean {
  return Date.now() - createdAt < maxAgeMs / 4;
}

/** Whether the entry goes even though there is room. */
export function isDue(entry: LedgerEntry, entries: LedgerEntry[], maxAgeMs: number, now: number): boolean {
  const idle = now - entry.touchedAt;
  if (entry.stage === 'removing') return true;
  if (entry.stage === 'writing') return idle > ABANDONED_MS;
  if (isBase(entry, entries)) return false;
  return (
    now - entry.createdAt > maxAgeMs || (entry.operation === 'update' && entry.fate === 'unused' && idle > UNUSED_MS)
  );
}
