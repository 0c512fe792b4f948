/*
 * `migrate '*.example.com' --to v2`, for CRDs that store v1:
 *
 *   1. rehearse   Every object of every CRD gets a dry run, which also shows the values that it would lose. One
 *                 failure stops the command, with nothing changed.
 *   2. switch     Each CRD is copied, if a rewrite could lose anything, and v2 becomes its storage version.
 *   3. rewrite    Once no write from before the switch can be in flight, each object is checked again and stored again.
 *   4. trim       v1 leaves status.storedVersions.
 *
 * Without `--to` somebody else has made the switch, and a CRD that fails does not stop the others. Every step can be
 * repeated.
 */
import type { Api } from '../client/api.ts';
import { collectionPath } from '../client/paths.ts';
import { findExactCrd, requireCrd } from '../cluster/crds.ts';
import type { Failure } from '../cluster/failures.ts';
import { listMetadata } from '../cluster/objects.ts';
import { countReaders, type ReadersAt } from '../cluster/readers.ts';
import { waitUntilServed } from '../cluster/serving.ts';
import { servedVersions, storageVersion, storedVersions, usesConversionWebhook } from '../kube/crd.ts';
import { saveCopy } from '../recovery/backup.ts';
import { makeCopyFolder } from '../recovery/copy/write-folder.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { WebhookOutOfReach } from './conversion.ts';
import { migrateCrd } from './migrate-crd.ts';
import { type Pass, type PassOptions, rewriteAll } from './pass.ts';
import { helmUpgradeNotes, type OldVersion, oldVersionsOf } from './remaining.ts';
import { formerVersions } from './rewrite.ts';
import { storing, switchBackNotes, switchStorage } from './switch-storage.ts';
import { type Target, versionsFor } from './targets.ts';

export interface MigrateOptions {
  /** The version to store. By default it is each CRD's storage version. */
  to?: string;
  dryRun: boolean;
  /** Also rewrite the objects that lose values by it. */
  dropFields: boolean;
  /** Where copies go. */
  backupFolder: string;
  progress: Progress;
}

/** What happened to one CRD, or would. */
export interface Migration {
  target: Target;
  /** The version at which the objects are stored again. */
  version: string;
  switched: boolean;
  rewritten: number;
  /** The field managers whose entries were at another version. */
  movedManagers: string[];
  failures: Failure[];
  /** Why the CRD could not be migrated. */
  error?: string;
  /** The paths of the copies. */
  backups: string[];
  oldVersions: OldVersion[];
  notes: string[];
}

export interface MigrateRun {
  migrations: Migration[];
  /** The rehearsal failed, so nothing was changed. */
  stopped: boolean;
}

interface Migrating extends MigrateOptions {
  api: Api;
  readersAt?: ReadersAt;
  /** The CRDs whose conversion webhook can only be tried through the API server, after the switch. */
  untried: Set<Migration>;
}

type Step = (run: Migrating, migration: Migration, job: PassOptions) => Promise<void>;

export function hasFailed({ failures, error }: Migration): boolean {
  return error !== undefined || failures.length > 0;
}

export async function migrate(api: Api, targets: Target[], options: MigrateOptions): Promise<MigrateRun> {
  const { to, dryRun } = options;
  // First, since this command reads at the old versions too.
  const run: Migrating = { ...options, api, readersAt: await countReaders(api), untried: new Set() };
  const migrations = targets.map((target) => notBegun(target, to));
  if (dryRun || to !== undefined) {
    for (const migration of migrations) await take(rehearse, run, migration);
    if (dryRun || migrations.some(hasFailed)) return { migrations, stopped: !dryRun };
  }
  await carryOut(run, migrations);
  return { migrations, stopped: false };
}

async function carryOut(run: Migrating, migrations: Migration[]): Promise<void> {
  for (const migration of migrations) Object.assign(migration, { switched: false, rewritten: 0, movedManagers: [] });
  // All are switched before any is rewritten, so that they share the wait. Those that may yet fail come first.
  for (const migration of new Set([...run.untried, ...migrations])) {
    if (run.to !== undefined && migrations.some(hasFailed))
      migration.error = 'left as it was, since another CRD failed';
    else await take(copyAndSwitch, run, migration);
  }
  for (const migration of migrations) if (!hasFailed(migration)) await take(rewriteAndTrim, run, migration);
}

function notBegun(target: Target, version = target.storageVersion): Migration {
  const lists = { movedManagers: [], failures: [], backups: [], oldVersions: [], notes: [] };
  return { target, version, switched: false, rewritten: 0, ...lists };
}

async function take(step: Step, run: Migrating, migration: Migration): Promise<void> {
  const { api, to, dropFields, progress } = run;
  try {
    const crd = await requireCrd(api, migration.target.crd);
    await step(run, migration, { api, crd, ...versionsFor(crd, to), dryRun: false, dropFields, progress });
  } catch (error) {
    migration.error = messageOf(error);
  }
}

async function rehearse(run: Migrating, migration: Migration, real: PassOptions): Promise<void> {
  const job = { ...real, dryRun: true };
  const { api, crd } = job;
  await waitUntilServed(api, [crd.metadata.name]);
  const pass = await rewriteAll(job).catch((error: unknown) => {
    if (!(error instanceof WebhookOutOfReach)) throw error;
    run.untried.add(migration);
    migration.notes.push(
      `the conversion webhook cannot be called from here (${error.message}), so the round trip is tried just after the switch, which is taken back if it loses a value`,
    );
    return rewriteAll({ ...job, dropFields: true });
  });
  report(run, migration, job, pass);
  if (storageVersion(crd) === migration.version || hasFailed(migration)) return;
  await switchStorage(api, crd, migration.version, job);
  migration.switched = true;
}

async function copyAndSwitch(run: Migrating, migration: Migration, job: PassOptions): Promise<void> {
  const { api, crd, dropFields } = job;
  const [from, to] = [storageVersion(crd), migration.version];
  if (dropFields || usesConversionWebhook(crd)) migration.backups = await saveOldVersions(run, job, to);
  if (from === to) return;
  if (run.to === undefined) throw new Error(`the storage version of ${crd.metadata.name} has changed: run this again`);
  await switchStorage(api, crd, to, job);
  migration.switched = true;
  if (!run.untried.has(migration)) return;
  const { failures } = await rewriteAll({ ...job, crd: await requireCrd(api, crd.metadata.name), dryRun: true });
  if (failures.length === 0) return;
  migration.failures = failures;
  await switchStorage(api, crd, from, job);
  migration.switched = false;
}

/** One copy for each version that is left. Its CRD stores that version, so that a restore from it converts nothing. */
async function saveOldVersions(
  { api, backupFolder, progress }: Migrating,
  job: PassOptions,
  to: string,
): Promise<string[]> {
  const { crd } = job;
  const { name } = crd.metadata;
  const paths: string[] = [];
  const versions = [...(await trimmedVersions(job)), ...storedVersions(crd)];
  for (const version of versions.filter((old) => old !== to && servedVersions(crd).includes(old))) {
    const exact = (await findExactCrd(api, name)) ?? crd;
    const time = new Date();
    const path = await makeCopyFolder(backupFolder, name, time);
    await saveCopy(api, { ...exact, spec: storing(exact, version) }, path, { time, progress });
    paths.push(path);
  }
  return paths;
}

/** Those that `storedVersions` lacks, and at which an object may yet hold values. */
async function trimmedVersions(job: PassOptions): Promise<string[]> {
  const { api, crd, version } = job;
  const unlisted = servedVersions(crd).filter((name) => name !== version && !storedVersions(crd).includes(name));
  if (unlisted.length === 0) return [];
  const found = await listMetadata(api, collectionPath(crd, version), (metadata) => formerVersions(job, metadata));
  return unlisted.filter((name) => found.some((versions) => versions.includes(name)));
}

async function rewriteAndTrim(run: Migrating, migration: Migration, job: PassOptions): Promise<void> {
  const { crd } = job;
  if (storageVersion(crd) !== migration.version) {
    throw new Error(`something has made ${storageVersion(crd)} the storage version of ${crd.metadata.name} meanwhile`);
  }
  report(run, migration, job, await migrateCrd(job));
}

function report({ readersAt }: Migrating, migration: Migration, { crd, version, kept }: PassOptions, pass: Pass): void {
  const { rewritten, failures, writers, helmReleases } = pass;
  const from = migration.target.storageVersion;
  const switchBack =
    from === migration.version || failures.length > 0 ? [] : switchBackNotes(crd, from, migration.version);
  Object.assign(migration, {
    rewritten,
    failures,
    movedManagers: [...new Set([...writers.values()].flatMap((managers) => [...managers]))].sort(),
    oldVersions: oldVersionsOf(crd, [migration.version, version, ...kept], writers, readersAt),
    notes: [...new Set([...migration.notes, ...switchBack, ...helmUpgradeNotes(helmReleases)])],
  });
}
