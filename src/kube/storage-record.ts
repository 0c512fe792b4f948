/*
 * No API tells at which version an object is stored, but its resourceVersion tells when it was last written. So the
 * server notes on the CRD when the storage version changed. It has to do that before the change is stored, and so
 * learns the exact revision only afterwards, from the CRD's own resourceVersion.
 *
 * An example, in which the storage version goes from v1 to v2.
 *
 *   100  The mutating webhook reads the cluster's revision, and records "v1 until 100".
 *   105  While the validating webhook scans, a client writes an object. It is stored at v1.
 *   110  The change is stored.
 *   150  Somebody labels the CRD. The mutating webhook sees the CRD as of 110, and settles the record: "v1 until 110".
 *
 * Had the webhook missed that label, all it could say later is "v1 until 100, then v1 or v2 until 150". Whatever it
 * misses widens a span in this way, and an object that was written after the CRD is at the storage version in any case.
 *
 * The exception is a write that was in flight across the change. late-writes.ts finds those from the record's switches.
 * docs/design/storage-versions.md has the format.
 */
import { hash } from 'node:crypto';
import { stringify } from 'safe-stable-stringify';
import { findVersion, storageVersion, storedVersions } from './crd.ts';
import { STORAGE_RECORD_ANNOTATION } from './names.ts';
import type { Crd, Update } from './types.ts';

/** Objects last written up to resourceVersion `until`, and after the span before, are stored at one of `versions`. */
export interface Span {
  until: string;
  versions: string[];
}

/** One change of the storage version. */
export interface StorageSwitch {
  /** The storage version before it, or several if it was not seen. */
  from: string[];
  /** The spans account for every write up to this revision. */
  revision: string;
  /** When it was requested, by the API server's clock. */
  time: string;
}

/** The chart's match condition looks for the text `"generation":N,"settled":`, so those two keys stay in that order. */
export interface StorageRecord {
  format: 1;
  /** Resource versions mean nothing on another cluster or a re-created CRD, and both have another UID. */
  uid: string;
  /** The storage version since the last span. */
  storage: string;
  spans: Span[];
  switches?: StorageSwitch[];
  /** The CRD's latest generation that the record accounts for. */
  generation?: number;
  /** The spans reach up to the last change of the storage version. */
  settled?: true;
  /** Until then, a digest of the managedFields that came with that change. Another write to the CRD alters them. */
  managedFields?: string;
}

/** Of switches too. */
const MAX_SPANS = 16;
const REVISION = /^\d+$/;
/** Above any resourceVersion, for a CRD from a file, which has none. */
const END_OF_TIME = String(2n ** 64n);

/** The CRD's record, unless it is absent, damaged, or copied from elsewhere. */
export function readStorageRecord({ metadata }: Crd): StorageRecord | undefined {
  try {
    const record: StorageRecord = JSON.parse(metadata.annotations?.[STORAGE_RECORD_ANNOTATION] ?? '');
    const whole =
      record.spans.every(({ until, versions }) => REVISION.test(until) && Array.isArray(versions)) &&
      (record.switches ?? []).every(({ from, time }) => Array.isArray(from) && Date.parse(time) > 0);
    return record.format === 1 && record.uid === metadata.uid && whole ? record : undefined;
  } catch {
    return undefined;
  }
}

/** Where the CRD's objects may be stored. Those written after the last span are at the storage version. */
export function storageHistory(crd: Crd): Span[] {
  const { resourceVersion = '' } = crd.metadata;
  const until = REVISION.test(resourceVersion) ? resourceVersion : END_OF_TIME;
  const unknown = { until, versions: storedVersions(crd) };
  const record = readStorageRecord(crd);
  // Without a generation, nothing says that the spans reach up to the changes that ended them.
  if (record?.generation === undefined) return [unknown];
  if (!isCurrent(record, crd)) return [...record.spans, unknown];
  if (record.settled) return record.spans;

  const previous = record.spans.at(-1)?.versions ?? unknown.versions;
  const wasLastWrite = record.managedFields !== undefined && record.managedFields === managedFieldsDigest(crd);
  return [...record.spans, { until, versions: wasLastWrite ? previous : union(previous, [record.storage]) }];
}

/** The latest changes of the storage version. One that the record missed came no later than the spec's last write. */
export function storageSwitches(crd: Crd): StorageSwitch[] {
  const record = readStorageRecord(crd);
  const recorded = record?.switches ?? [];
  const from = storedVersions(crd).filter((version) => version !== storageVersion(crd));
  const [time, revision] = [specWrittenAt(crd), crd.metadata.resourceVersion];
  if ((record && isCurrent(record, crd)) || from.length === 0 || !time || !revision) return recorded;
  return [...recorded, { from, revision, time }].slice(-MAX_SPANS);
}

/** Gives the versions at which an object with some resourceVersion may be stored. */
export function possiblyStoredAt(crd: Crd): (resourceVersion?: string) => string[] {
  const stored = storedVersions(crd);
  const history = storageHistory(crd);
  return (resourceVersion = '') => {
    if (!REVISION.test(resourceVersion)) return stored;
    const span = history.find(({ until }) => BigInt(resourceVersion) <= BigInt(until));
    return span ? span.versions.filter((version) => findVersion(crd, version)) : [storageVersion(crd)];
  };
}

export function changesStorage({ before, after }: Update): boolean {
  return storageVersion(before) !== storageVersion(after);
}

/** The record for an update that changes the storage version. `revision` is any that the cluster has reached. */
export function recordOfChange({ before, after }: Update, revision: string, now: number): StorageRecord {
  const { uid = '', generation = 0 } = before.metadata;
  const time = specWrittenAt(after) ?? new Date(now - (now % 1000)).toISOString();
  return {
    format: 1,
    uid,
    storage: storageVersion(after),
    spans: compact([...storageHistory(before), { until: revision, versions: [storageVersion(before)] }]),
    switches: [...storageSwitches(before), { from: [storageVersion(before)], revision, time }].slice(-MAX_SPANS),
    generation: generation + 1,
    managedFields: managedFieldsDigest(after),
  };
}

/** The record for any other update. It keeps what the CRD's resourceVersion shows, which that update will raise. */
export function settledRecord(crd: Crd): StorageRecord {
  const { uid = '', generation = 0 } = crd.metadata;
  const spans = compact(storageHistory(crd));
  return {
    format: 1,
    uid,
    storage: storageVersion(crd),
    spans,
    switches: storageSwitches(crd),
    generation,
    settled: true,
  };
}

/** Whether an update that changes the storage version has been given its record. */
export function isRecorded({ before, after }: Update): boolean {
  const [was, is] = [before, after].map(({ metadata }) => metadata.annotations?.[STORAGE_RECORD_ANNOTATION]);
  return is !== was && readStorageRecord(after)?.storage === storageVersion(after);
}

/** The storage version takes two generations to move away and back. */
function isCurrent({ storage, generation = Number.NaN }: StorageRecord, crd: Crd): boolean {
  return storage === storageVersion(crd) && [0, 1].includes((crd.metadata.generation ?? 0) - generation);
}

function specWrittenAt({ metadata: { managedFields = [] } }: Crd): string | undefined {
  const times = managedFields.flatMap(({ fieldsV1, time }) => (fieldsV1?.['f:spec'] && time ? [time] : []));
  return times.sort().at(-1);
}

/** Joins neighbours that say the same, and then the oldest spans until the record is small enough. */
function compact(spans: Span[]): Span[] {
  const distinct = spans.filter(({ versions }, index) => String(versions) !== String(spans[index + 1]?.versions));
  const oldest = distinct.slice(0, -(MAX_SPANS - 1));
  const until = oldest.at(-1)?.until;
  if (until === undefined) return distinct;
  return [{ until, versions: union(...oldest.map(({ versions }) => versions)) }, ...distinct.slice(oldest.length)];
}

function managedFieldsDigest({ metadata: { managedFields } }: Crd): string | undefined {
  return managedFields?.length ? hash('sha256', stringify(managedFields)).slice(0, 16) : undefined;
}

function union(...lists: string[][]): string[] {
  return [...new Set(lists.flat())];
}
