import { kindsText } from '../../recovery/dependents.ts';
import { listPaths } from '../../recovery/restore/compare.ts';
import type { Restored } from '../../recovery/restore/result.ts';
import { EXIT, type ExitCode } from '../../util/exit.ts';
import { count, type Line, noteLines } from '../shared/output.ts';

const DONE = { created: 'CRD created', restored: 'restored', failed: 'failed', linked: 'linked again' };
const PLANNED = { created: 'CRD to create', restored: 'to restore', failed: 'would fail', linked: 'to link again' };
/** A new default or a running controller makes every object differ. The JSON result has them all. */
const DIFFERENCES_SHOWN = 10;

export function restoreExitCode(results: Restored[]): ExitCode {
  return results.some(({ failures }) => failures.length > 0) ? EXIT.error : EXIT.ok;
}

export function restoredLines(result: Restored, { dryRun }: { dryRun?: boolean }): Line[] {
  const { crd, path, crdCreated, restored, unchanged, kept, failures, relinked, lostDependents, notes } = result;
  const words = dryRun ? PLANNED : DONE;
  const counts = `${restored} ${words.restored}, ${unchanged} unchanged, ${kept.length} kept, ${failures.length} ${words.failed}`;
  const summary = [
    ...(crdCreated ? [words.created] : []),
    `objects from ${path}: ${counts}`,
    ...(relinked > 0 ? [`${count(relinked, 'dependent')} ${words.linked}`] : []),
    ...(lostDependents.total > 0 ? [`${count(lostDependents.total, 'dependent')} gone`] : []),
  ];
  const gone = `gone: the objects owned ${kindsText(lostDependents)}, and no copy holds those`;
  const warnings = [
    ...kept.map((object) => `kept ${object}: it exists with other content (--overwrite replaces it)`),
    ...differenceTexts(result),
  ];
  const errors = [
    ...failures.map(({ object, cause }) => `${words.failed} ${object}: ${cause}`),
    ...(lostDependents.total > 0 ? [gone] : []),
  ];
  return [
    `${crd}: ${summary.join('; ')}`,
    ...warnings.map((text): Line => ({ text, tone: 'warning' })),
    ...errors.map((text): Line => ({ text, tone: 'bad' })),
    ...noteLines(notes),
  ];
}

function differenceTexts({ differences }: Restored): string[] {
  const shown = differences.slice(0, DIFFERENCES_SHOWN);
  const texts = shown.map(({ object, paths }) => `${object} differs from the copy in ${listPaths(paths)}`);
  const more = differences.length - shown.length;
  return more > 0 ? [...texts, `and ${more} more; -o json lists them all`] : texts;
}
