import type { Restored } from '../../backup/restore/result.ts';
import { EXIT, type ExitCode } from '../shared/exit.ts';
import { type Line, noteLines } from '../shared/output.ts';

export function restoreExitCode(results: Restored[]): ExitCode {
  return results.some(({ failures }) => failures.length > 0) ? EXIT.error : EXIT.ok;
}

export function restoredLines(result: Restored, { dryRun }: { dryRun?: boolean }): Line[] {
  const { crd, path, crdCreated, restored, unchanged, kept, failures, notes } = result;
  const [created, written, failed] = dryRun
    ? ['CRD to create', 'to restore', 'would fail']
    : ['CRD created', 'restored', 'failed'];
  const counts = `${restored} ${written}, ${unchanged} unchanged, ${kept.length} kept, ${failures.length} ${failed}`;
  return [
    `${crd}: ${crdCreated ? `${created}; ` : ''}objects from ${path}: ${counts}`,
    ...kept.map((object): Line => {
      return { text: `kept ${object}: it exists with other content (--overwrite replaces it)`, tone: 'warning' };
    }),
    ...failures.map(({ object, cause }): Line => ({ text: `${failed} ${object}: ${cause}`, tone: 'bad' })),
    ...noteLines(notes),
  ];
}
