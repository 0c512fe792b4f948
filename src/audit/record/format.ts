/**
 * The server's record of its decisions, which `status` and `audit` read. Events last an hour and the log is each
 * replica's own, so all replicas add to one ConfigMap. It holds denials, what warn mode let through, and losses. It
 * names CRDs, users and fields, but no object and no value.
 *
 * Say that Flux's dry run of an update is denied every minute. Each try has the same CRD, in the same state, and the same
 * user, so they make one entry whose `count` and `lastAt` grow. A reader sees for itself when that is
 * over: the CRD is no longer in `crdState` once the update is through, and `lastAt` gets old once Flux gives up.
 */
import { storedVersions } from '../../kube/crd.ts';
import type { Change, Crd } from '../../kube/types.ts';
import type { Waiver } from '../../verdict/policy/policy.ts';

export const RECORD_KEY = 'decisions.json';
/** A controller whose dry run was denied this often is stuck. Fewer may be a CI job that tries a change out. */
export const STUCK_AFTER = 3;
/** A denial that comes later than this after the last one starts a new count. */
export const LONGEST_RETRY_MS = 3 * 3_600_000;

const MAX_AGE_MS = 7 * 86_400_000;
/** About 250 entries. */
const MAX_BYTES = 160 * 1024;

export interface RecordEntry {
  crd: string;
  /** What `crdStateOf` gave before the change. */
  crdState: string;
  operation: Change['type'];
  /** All but `denied` were admitted. `warn-mode` would have been denied, and the others lose data. */
  outcome: 'denied' | 'warn-mode' | 'approved' | 'waived' | 'warned';
  user: string;
  /** The caller applies manifests by itself, so it will try again. */
  controller?: boolean;
  dryRun?: boolean;
  /** The Helm release, as `namespace/name`, if its preflight was denied. */
  release?: string;
  /** Those that deny or would have, and otherwise those under which data is lost. */
  rules: string[];
  /** The first finding's sentence. */
  message: string;
  /** How many findings there are under `rules`. */
  findings: number;
  /** Those that would lift the denial. Absent if none would be enough, or if they are too long to keep. */
  waivers?: Waiver[];
  /** On an admitted change that loses or changes values, or may. */
  loss?: { snapshot?: string };
  /** A later dry run was admitted, although the CRD is as it was. */
  passed?: boolean;
  count: number;
  /** Milliseconds since the epoch. */
  firstAt: number;
  lastAt: number;
}

export type RecordSeries = Pick<RecordEntry, 'crd' | 'crdState' | 'operation' | 'outcome' | 'user' | 'dryRun'>;

export interface DecisionRecord {
  format: 1;
  /** The latest first. */
  entries: RecordEntry[];
  /** The `lastAt` of the latest entry that had to make room. */
  droppedUntil?: number;
}

export const EMPTY_RECORD: DecisionRecord = { format: 1, entries: [] };

export function recordName(install: string): string {
  return `${install}-decisions`;
}

/** Differs once the operation has gone through, for whomever. */
export function crdStateOf(crd: Crd, operation: Change['type']): string {
  const { uid, generation, deletionTimestamp } = crd.metadata;
  return [uid, ...(operation === 'update' ? [generation, ...storedVersions(crd)] : [deletionTimestamp ?? ''])].join();
}

/** Equal for the tries of one request. */
export function seriesOf({ crd, crdState, operation, outcome, user, dryRun = false }: RecordSeries): string {
  return JSON.stringify([crd, crdState, operation, outcome, user, dryRun]);
}

/** Folds the tries of one request into one entry, and drops the oldest entries that do not fit. */
export function withEntries(record: DecisionRecord, added: RecordEntry[], now: number): DecisionRecord {
  const bySeries = new Map<string, RecordEntry>();
  for (const entry of [...record.entries, ...added].sort((a, b) => a.lastAt - b.lastAt)) {
    bySeries.set(seriesOf(entry), folded(bySeries.get(seriesOf(entry)), entry));
  }
  const isRecent = (time = 0): boolean => now - time < MAX_AGE_MS;
  const recent = [...bySeries.values()].filter(({ lastAt }) => isRecent(lastAt)).sort((a, b) => b.lastAt - a.lastAt);
  let room = MAX_BYTES;
  const entries = recent.filter((entry) => {
    room -= Buffer.byteLength(JSON.stringify(entry)) + 1;
    return room >= 0;
  });
  const droppedUntil = Math.max(recent[entries.length]?.lastAt ?? 0, record.droppedUntil ?? 0);
  return { format: 1, entries, ...(isRecent(droppedUntil) && { droppedUntil }) };
}

/** One entry for a try and those before it. */
export function folded(earlier: RecordEntry | undefined, later: RecordEntry): RecordEntry {
  if (!earlier || earlier.passed || later.firstAt - earlier.lastAt > LONGEST_RETRY_MS) return later;
  return { ...later, count: earlier.count + later.count, firstAt: Math.min(earlier.firstAt, later.firstAt) };
}
