import type { CheckResult } from '../../../check/result.ts';
import { printable } from '../../shared/printable.ts';
import { type Annotation, annotationsOf, remarksOf } from './annotations.ts';
import { clusterLines, summaryOf } from './summary.ts';

/** GitHub shows this many annotations of each level from one step, and drops the rest without a word. */
const MAX_ANNOTATIONS = 10;

type Mark = Pick<Annotation, 'lines' | 'position'> & { title: string };

/** Workflow commands, which GitHub Actions shows as annotations on the lines of a pull request. */
export function githubLines(result: CheckResult): string[] {
  const annotations = annotationsOf(result);
  const marks = (level: Annotation['level']): Mark[] =>
    annotations.filter((one) => one.level === level).map((one) => ({ ...one, title: `${one.subject}: ${one.rule}` }));
  const notices = [
    ...result.crds.flatMap(({ crd, notes }) => notes.map((note) => ({ title: crd, lines: [note] }))),
    ...remarksOf(result).map((lines) => ({ title: 'crd-keeper', lines })),
  ];
  return [
    ...commands('error', marks('error')),
    ...commands('warning', marks('warning')),
    ...commands('notice', notices),
    // The runner takes a line for a command by how it starts, and a context may have any name.
    ...clusterLines(result).map((line) => `| ${line}`),
    summaryOf(result),
  ];
}

/** What does not fit goes into the last one. Each title then gets a place of its own before any gets a second. */
function commands(level: string, marks: Mark[]): string[] {
  if (marks.length <= MAX_ANNOTATIONS) return marks.map((mark) => workflowCommand(level, mark));
  const leads = marks.filter((mark) => marks.find(({ title }) => title === mark.title) === mark);
  const shown = [...new Set([...leads, ...marks])].slice(0, MAX_ANNOTATIONS - 1);
  const rest = marks.filter((mark) => !shown.includes(mark));
  const lines = rest.flatMap(({ title, lines: [first, ...others] }) => [`${title}: ${first}`, ...others]);
  const last = { title: `crd-keeper: ${rest.length} more`, lines, position: rest[0]?.position };
  return [...shown, last].map((mark) => workflowCommand(level, mark));
}

function workflowCommand(name: string, { title, lines, position }: Mark): string {
  const pairs = Object.entries({ file: position?.file, line: position?.line, col: position?.column, title })
    .filter(([, value]) => value !== undefined)
    .map(([key, value]) => `${key}=${printable(String(value)).replace(/[%:,]/g, encodeURIComponent)}`);
  const message = lines.map((line) => printable(line).replaceAll('%', '%25')).join('%0A');
  return `::${name} ${pairs.join(',')}::${message}`;
}
