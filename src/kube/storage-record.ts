import { storageVersion, storedVersions } from './crd.ts';
import { STORAGE_RECORD_ANNOTATION } from './names.ts';
import type { Crd, Update } from './types.ts';

/** Objects last written up to resourceVersion `until`, and after the span before, are stored at one of `versions`. */
interface Span {
  until: string;
  versions: string[];
}

/** No API tells at which version an object is stored, so the moments when the storage version changed are noted. */
export interface StorageRecord {
  format: 1;
  /** Resource versions mean nothing on another cluster or a re-created CRD, and both have another UID. */
  uid: string;
  /** The storage version since the last span. */
  storage: string;
  spans: Span[];
}

const MAX_SPANS = 16;
const REVISION = /^\d+$/;

/** The CRD's record, unless it is absent, damaged, copied from elsewhere, or has missed a change. */
export function readStorageRecord(crd: Crd): StorageRecord | undefined {
  try {
    const record: StorageRecord = JSON.parse(crd.metadata.annotations?.[STORAGE_RECORD_ANNOTATION] ?? '');
    const current = record.format === 1 && record.uid === crd.metadata.uid && record.storage === storageVersion(crd);
    const whole = record.spans.every(({ until, versions }) => REVISION.test(until) && Array.isArray(versions));
    return current && whole ? record : undefined;
  } catch {
    return undefined;
  }
}

/** The record after an update that changes the storage version while the collection is at `resourceVersion`. */
export function nextStorageRecord({ before, after }: Update, resourceVersion: string): StorageRecord {
  const previous = readStorageRecord(before);
  const spans =
    previous && previous.spans.length < MAX_SPANS
      ? [...previous.spans, { until: resourceVersion, versions: versionsSince(before, previous) }]
      : [{ until: resourceVersion, versions: storedVersions(before) }];
  return { format: 1, uid: before.metadata.uid ?? '', storage: storageVersion(after), spans };
}

/** The versions at which an object with this resourceVersion may be stored. */
export function possiblyStoredAt(crd: Crd, record: StorageRecord, resourceVersion = ''): string[] {
  const stored = storedVersions(crd);
  if (!REVISION.test(resourceVersion)) return stored;
  const span = record.spans.find(({ until }) => BigInt(resourceVersion) <= BigInt(until));
  return (span?.versions ?? versionsSince(crd, record)).filter((version) => stored.includes(version));
}

/** A stored version that the record has never heard of was the storage version while nothing was recording. */
function versionsSince(crd: Crd, { storage, spans }: StorageRecord): string[] {
  const known = (version: string): boolean => spans.some(({ versions }) => versions.includes(version));
  return storedVersions(crd).filter((version) => version === storage || !known(version));
}
