import type { Waiver } from '../../verdict/policy/policy.ts';
import { hasFailed, type Migration } from '../../versions/migrate.ts';

/** What `migrate -o json` prints. Fields are added, but never renamed or removed. */
export interface MigrateResult {
  dryRun: boolean;
  /** A check failed under `--to`, so nothing was changed. */
  stopped: boolean;
  crds: MigratedCrd[];
  /** For the policy, to let the old versions stop being served. */
  waivers: Waiver[];
}

export interface MigratedCrd {
  crd: string;
  storageVersion: string;
  /** The storage version before, if this command changed it. */
  switchedFrom?: string;
  rewritten: number;
  movedManagers: string[];
  failures: { object: string; cause: string }[];
  storedVersions: { before: string[]; after: string[] };
  backups: string[];
  /** The other versions that are still served. `readers` is absent if the user may not read the metrics. */
  oldVersions: { version: string; writers: string[]; readers?: { requests: number; watches: number } }[];
  notes: string[];
  error?: string;
}

export function migratedCrd(migration: Migration, stopped: boolean): MigratedCrd {
  const { target, version, rewritten, movedManagers, failures, backups, oldVersions, notes, error } = migration;
  const before = target.storedVersions;
  const switched = migration.switched && !stopped;
  const untrimmed = [...new Set([...before, ...(switched ? [version] : [])])];
  return {
    crd: target.crd,
    storageVersion: switched ? version : target.storageVersion,
    switchedFrom: switched ? target.storageVersion : undefined,
    rewritten: stopped ? 0 : rewritten,
    movedManagers: stopped ? [] : movedManagers,
    failures: failures.map(({ object, cause }) => ({ object, cause })),
    storedVersions: { before, after: stopped || hasFailed(migration) ? untrimmed : [version] },
    backups,
    oldVersions: oldVersions.map(({ version, writers, readers }) => ({ version, writers, readers })),
    notes,
    error,
  };
}
