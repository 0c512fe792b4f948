import { connect } from '../../client/api.ts';
import { EXIT } from '../../util/exit.ts';
import { boundHeap } from '../../util/heap.ts';
import { hasFailed, migrate } from '../../versions/migrate.ts';
import { waiversForDrop } from '../../versions/remaining.ts';
import { namedTargets, pendingTargets, type Target } from '../../versions/targets.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { finish } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type MigrateResult, migratedCrd } from './json.ts';
import { migrateLines } from './output.ts';

interface MigrateFlags extends WriteFlags {
  to?: string;
  all?: boolean;
  dropFields?: boolean;
  backup: string;
}

export async function runMigrate(names: string[], flags: MigrateFlags): Promise<void> {
  const { to, all = false, dryRun = false, dropFields = false, backup: backupFolder } = flags;
  if (all && names.length > 0) throw new Error('give the names of CRDs or --all, not both');
  if (!all && names.length === 0) throw new Error('give the name of a CRD, or --all');
  boundHeap();
  const api = connect(flags);
  const targets = all ? await pendingTargets(api) : await namedTargets(api, names);
  const plan = targets.map((target) => planLine(target, to));
  if (targets.length > 0) await confirm(flags, api, plan);

  const { migrations, stopped } = await withProgress((progress) =>
    migrate(api, targets, { to, dryRun, dropFields, backupFolder, progress }),
  );
  const crds = migrations.map((migration) => migratedCrd(migration, stopped));
  const [first] = crds;
  const hasOnlyError = first?.error && !first.switchedFrom && first.backups.length === 0;
  if (!all && crds.length === 1 && hasOnlyError) throw new Error(first.error);
  const failed = migrations.some(hasFailed);
  const result: MigrateResult = { dryRun, stopped, crds, waivers: failed ? [] : waiversForDrop(crds, Date.now()) };
  finish(flags, {
    kind: 'MigrateResult',
    data: result,
    lines: migrateLines(result),
    exitCode: failed ? EXIT.error : EXIT.ok,
  });
}

function planLine({ crd, storageVersion }: Target, to = storageVersion): string {
  const switches = to === storageVersion ? '' : `make ${to} the storage version, `;
  return `${crd}: ${switches}rewrite every object at ${to}, then drop the other versions from status.storedVersions.`;
}
