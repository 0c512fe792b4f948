import type { Migration } from '../../versions/migrate.ts';
import { count, type Line, noteLines } from '../shared/output.ts';

export function migrationLines(migration: Migration, { dryRun }: { dryRun: boolean }): Line[] {
  const { crd, storageVersion, rewritten, failures, movedManagers, storedVersions, error } = migration;
  if (error) return [{ text: `${crd}: not migrated: ${error}`, tone: 'bad' }];
  const words = dryRun
    ? { rewritten: 'would be rewritten', failed: 'would fail', stays: ' would stay', changes: ' would change:' }
    : { rewritten: 'rewritten', failed: 'failed', stays: ' stays', changes: ':' };
  const [before, after] = [storedVersions.before.join(', '), storedVersions.after.join(', ')];
  const stored = before === after ? `${words.stays} [${before}]` : `${words.changes} [${before}] -> [${after}]`;
  const writers = `${movedManagers.join(', ')} wrote at another version, and will be recorded there again unless updated`;
  return [
    `${crd}: ${count(rewritten, 'object')} ${words.rewritten} at ${storageVersion}, ${failures.length} ${words.failed}`,
    ...failures.map(({ object, cause }): Line => ({ text: `${words.failed} ${object}: ${cause}`, tone: 'bad' })),
    `status.storedVersions${stored}`,
    ...noteLines(movedManagers.length > 0 ? [writers] : []),
  ];
}
