import { connect } from '../../cluster/api.ts';
import { requireCrd } from '../../cluster/crds.ts';
import { storageVersion } from '../../kube/crd.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { boundHeap } from '../shared/heap.ts';
import { count, dryRunLines, finish, type Line, noteLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type Migration, migrate } from './migrate.ts';

export async function runMigrate(name: string, flags: WriteFlags & { dropFields?: boolean }): Promise<void> {
  const { dryRun = false, dropFields = false } = flags;
  boundHeap();
  const api = connect(flags);
  const crd = await requireCrd(api, name);
  await confirm(flags, api.server, [
    `${name}: rewrite every object at ${storageVersion(crd)}, then drop the other versions from status.storedVersions.`,
  ]);
  const migration = await withProgress((progress) => migrate(api, crd, { dryRun, dropFields, progress }));
  finish(flags, {
    kind: 'MigrateResult',
    data: { dryRun, crds: [migration] },
    lines: [...migrationLines(migration), ...dryRunLines(flags)],
    exitCode: migration.failures.length > 0 ? EXIT.error : EXIT.ok,
  });
}

function migrationLines(migration: Migration): Line[] {
  const { crd, rewritten, failures, movedManagers, storedVersions } = migration;
  const [before, after] = [storedVersions.before.join(', '), storedVersions.after.join(', ')];
  const writers = `${movedManagers.join(', ')} wrote at another version, and will be recorded there again unless updated`;
  return [
    `${crd}: ${count(rewritten, 'object')} rewritten at ${migration.storageVersion}, ${failures.length} failed`,
    ...failures.map(({ object, cause }): Line => ({ text: `failed ${object}: ${cause}`, tone: 'bad' })),
    before === after ? `status.storedVersions stays [${before}]` : `status.storedVersions: [${before}] -> [${after}]`,
    ...noteLines(movedManagers.length > 0 ? [writers] : []),
  ];
}
