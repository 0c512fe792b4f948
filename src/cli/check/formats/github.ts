import type { CheckResult } from '../../../check/result.ts';
import { printable } from '../../shared/printable.ts';
import { annotationsOf, remarksOf } from './annotations.ts';
import { summaryOf } from './summary.ts';

/** Workflow commands, which GitHub Actions shows as annotations on the lines of a pull request. */
export function githubLines(result: CheckResult): string[] {
  return [
    ...result.crds.flatMap(annotationsOf).map(({ crd, rule, level, lines, position }) => {
      const properties = {
        file: position?.file,
        line: position?.line,
        col: position?.column,
        title: `${crd}: ${rule}`,
      };
      return workflowCommand(level, properties, lines);
    }),
    ...result.crds.flatMap(({ crd, notes }) => notes.map((note) => workflowCommand('notice', { title: crd }, [note]))),
    ...remarksOf(result).map((lines) => workflowCommand('notice', { title: 'crd-keeper' }, lines)),
    summaryOf(result),
  ];
}

function workflowCommand(name: string, properties: Record<string, unknown>, lines: string[]): string {
  const pairs = Object.entries(properties)
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${printable(String(value)).replace(/[%:,]/g, encodeURIComponent)}`);
  const message = lines.map((line) => printable(line).replaceAll('%', '%25')).join('%0A');
  return `::${name} ${pairs.join(',')}::${message}`;
}
