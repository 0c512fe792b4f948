import { servedVersions } from './crd.ts';
import type { Crd } from './types.ts';

/** When each recently added version of a Helm-managed CRD began to be served. Nothing else in a cluster tells. */
export const SERVED_SINCE_ANNOTATION = 'crd-keeper/served-since';

const RECENT_MS = 3_600_000;
/** One replica writes the time, and another replica or a laptop reads it. */
const CLOCK_SKEW_MS = 300_000;

interface ServedSince {
  /** A copy of the CRD, in another cluster or from a backup, has another UID. */
  uid?: string;
  versions: Record<string, string>;
}

/** The versions that began to be served within the last hour, each with that time. */
export function recentlyServed({ metadata }: Crd, now: number): Map<string, string> {
  try {
    const { uid, versions }: ServedSince = JSON.parse(metadata.annotations?.[SERVED_SINCE_ANNOTATION] ?? '');
    const isRecent = (age: number): boolean => age > -CLOCK_SKEW_MS && age <= RECENT_MS;
    const recent = Object.entries(versions).filter(([, time]) => isRecent(now - Date.parse(time)));
    return new Map(uid === metadata.uid ? recent : []);
  } catch {
    return new Map();
  }
}

/** The annotation after an update, or undefined if no version is recent. */
export function nextServedSince(before: Crd, after: Crd, now: number): string | undefined {
  const recent = recentlyServed(before, now);
  const versions: Record<string, string> = {};
  for (const name of servedVersions(after)) {
    // A version that was only switched off may have had clients for years.
    const isNew = !before.spec.versions.some((version) => version.name === name);
    const since = isNew ? new Date(now).toISOString() : recent.get(name);
    if (since) versions[name] = since;
  }
  const record: ServedSince = { uid: before.metadata.uid, versions };
  return Object.keys(versions).length > 0 ? JSON.stringify(record) : undefined;
}
