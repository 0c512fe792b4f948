import { readersSentence } from '../../cluster/readers.ts';
import { waiversYaml } from '../../verdict/narrowest-waiver.ts';
import { count, dryRunLines, type Line, noteLines } from '../shared/output.ts';
import type { MigratedCrd, MigrateResult } from './json.ts';

const DONE = { rewritten: 'rewritten', failed: 'failed', stays: ' stays', changes: ':' };
const PLANNED = {
  rewritten: 'would be rewritten',
  failed: 'would fail',
  stays: ' would stay',
  changes: ' would change:',
};

export function migrateLines(result: MigrateResult): Line[] {
  const { dryRun, stopped, crds, waivers } = result;
  if (crds.length === 0) return ['No CRD has an old version to migrate from.'];
  if (stopped) return [...crds.flatMap(obstacleLines), 'Nothing was changed.'];
  const remaining = crds.flatMap(remainingLines);
  const waiverLines = [
    'Once those clients have moved, approve the drop, or add this to the policy:',
    ...waiversYaml(waivers).trimEnd().split('\n'),
  ];
  return [
    ...crds.flatMap((crd) => crdLines(crd, dryRun)),
    ...(remaining.length > 0 ? ['', 'Before the old versions can go:', ...remaining] : []),
    ...(waivers.length > 0 ? ['', ...waiverLines] : []),
    ...dryRunLines(result),
  ];
}

function obstacleLines({ crd, failures, error }: MigratedCrd): Line[] {
  const causes = [...(error?.split('\n') ?? []), ...failures.map(({ object, cause }) => `${object} ${cause}`)];
  return causes.length > 0
    ? [{ text: `${crd} cannot be migrated:`, tone: 'bad' }, ...causes.map((cause) => `  ${cause}`)]
    : [];
}

function crdLines(migrated: MigratedCrd, dryRun: boolean): Line[] {
  const { crd, storageVersion, switchedFrom, rewritten, failures, storedVersions, backups, notes, error } = migrated;
  const words = dryRun ? PLANNED : DONE;
  const [before, after] = [storedVersions.before.join(', '), storedVersions.after.join(', ')];
  const stored = before === after ? `${words.stays} [${before}]` : `${words.changes} [${before}] -> [${after}]`;
  const outcome: Line[] = error
    ? `${crd}: not migrated: ${error}`.split('\n').map((text) => ({ text, tone: 'bad' }))
    : [
        `${crd}: ${count(rewritten, 'object')} ${words.rewritten} at ${storageVersion}, ${failures.length} ${words.failed}`,
      ];
  return [
    ...outcome,
    ...failures.map(({ object, cause }): Line => ({ text: `${words.failed} ${object}: ${cause}`, tone: 'bad' })),
    ...(switchedFrom ? [`storage version${words.changes} ${switchedFrom} -> ${storageVersion}`] : []),
    ...(error ? [] : [`status.storedVersions${stored}`]),
    ...backups.map((path) => `a copy from before is in ${path}`),
    ...noteLines(notes),
  ];
}

function remainingLines({ crd, oldVersions }: MigratedCrd): Line[] {
  return oldVersions.map(({ version, writers, readers }) => {
    const wrote = writers.length > 0 ? `${writers.join(', ')} wrote at ${version}` : `nothing wrote at ${version}`;
    return `  ${crd}: ${wrote}; ${readersSentence(version, readers)}`;
  });
}
