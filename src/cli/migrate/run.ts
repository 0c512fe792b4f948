import { type Api, connect } from '../../client/api.ts';
import { listPages } from '../../client/list.ts';
import { CRDS } from '../../client/paths.ts';
import { requireCrd } from '../../cluster/crds.ts';
import { storageVersion, storedVersions } from '../../kube/crd.ts';
import type { Crd } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { EXIT } from '../../util/exit.ts';
import { type Migration, migrate } from '../../versions/migrate.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { dryRunLines, finish } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { migrationLines } from './output.ts';

interface MigrateFlags extends WriteFlags {
  all?: boolean;
  dropFields?: boolean;
}

/** What is kept of a CRD until its turn, since a cluster's schemas can take hundreds of megabytes. */
type Target = Pick<Migration, 'crd' | 'storageVersion' | 'storedVersions'>;

export async function runMigrate(names: string[], flags: MigrateFlags): Promise<void> {
  const { all = false, dryRun = false, dropFields = false } = flags;
  if (all && names.length > 0) throw new Error('give the names of CRDs or --all, not both');
  if (!all && names.length === 0) throw new Error('give the name of a CRD, or --all');
  boundHeap();
  const api = connect(flags);
  const targets = all ? await pendingTargets(api) : await namedTargets(api, names);
  if (targets.length > 0) await confirm(flags, api, targets.map(planLine));

  const migrations: Migration[] = [];
  for (const target of targets) {
    try {
      migrations.push(await withProgress((progress) => migrate(api, target.crd, { dryRun, dropFields, progress })));
    } catch (error) {
      if (names.length === 1) throw error;
      migrations.push({ ...target, rewritten: 0, movedManagers: [], failures: [], error: messageOf(error) });
    }
  }
  const lines = migrations.flatMap((migration) => migrationLines(migration, { dryRun }));
  finish(flags, {
    kind: 'MigrateResult',
    data: { dryRun, crds: migrations },
    lines: targets.length > 0 ? [...lines, ...dryRunLines(flags)] : ['No CRD has an old version to migrate from.'],
    exitCode: migrations.some(({ failures, error }) => error || failures.length > 0) ? EXIT.error : EXIT.ok,
  });
}

/** A mistyped name stops the command before anything is written. */
async function namedTargets(api: Api, names: string[]): Promise<Target[]> {
  const targets: Target[] = [];
  for (const name of new Set(names)) targets.push(targetOf(await requireCrd(api, name)));
  return targets;
}

async function pendingTargets(api: Api): Promise<Target[]> {
  const isPending = (crd: Crd): boolean => storedVersions(crd).length > 1 && !crd.metadata.deletionTimestamp;
  const targets: Target[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) targets.push(...objects.filter(isPending).map(targetOf));
  return targets;
}

function targetOf(crd: Crd): Target {
  const stored = storedVersions(crd);
  return {
    crd: crd.metadata.name,
    storageVersion: storageVersion(crd),
    storedVersions: { before: stored, after: stored },
  };
}

function planLine({ crd, storageVersion: version }: Target): string {
  return `${crd}: rewrite every object at ${version}, then drop the other versions from status.storedVersions.`;
}
