import { isAbsolute, relative, sep } from 'node:path';
import type { CheckResult, CrdResult, PlacedMessage } from '../../../check/result.ts';
import type { SourcePosition } from '../../../input/origin.ts';
import type { Advice } from '../../../rules/rule.ts';
import { WAIVER_INTRODUCTION, waiverLines } from '../../shared/waivers.ts';
import { SERVER_DENIES, waysOf } from './text.ts';

/** One problem at one place, as the formats that mark lines of a pull request need it. */
export interface Annotation {
  /** A CRD, what could not be rendered, or a context. */
  subject: string;
  /** A rule's id, or one of the others that SARIF describes. */
  rule: string;
  level: 'error' | 'warning';
  lines: string[];
  position?: SourcePosition;
}

export function annotationsOf({ crds, unrendered, clusters = [] }: CheckResult): Annotation[] {
  return [
    ...clusters.flatMap(({ context, error }) =>
      error === undefined ? [] : annotationOf(context, 'cluster-not-checked', 'error', { message: error }),
    ),
    ...unrendered.map((one) => annotationOf(one.installer ?? one.source, 'not-rendered', 'error', one)),
    ...crds.flatMap(crdAnnotations),
  ];
}

function annotationOf(
  subject: string,
  rule: string,
  level: Annotation['level'],
  { message, mark }: PlacedMessage,
): Annotation {
  return { subject, rule, level, lines: [message], position: mark && { ...mark, file: repositoryPath(mark.file) } };
}

function crdAnnotations(result: CrdResult): Annotation[] {
  const { crd, verdict, serverDenial, contexts } = result;
  const ways = [...waysOf(result), ...result.approvalAdvice].map(adviceLine);
  const where = contexts ? `on ${contexts.join(', ')}: ` : '';
  const annotation = (rule: string, level: Annotation['level'], { message, mark }: PlacedMessage): Annotation =>
    annotationOf(crd, rule, level, { message: `${where}${message}`, mark });
  // A denial that an approval lifted fails nothing.
  const ofDenial = verdict === 'deny' ? 'error' : 'warning';
  const all = [
    ...result.refusals.map((refusal) => annotation('refused', 'error', refusal)),
    ...result.findings.map(({ rule, action, line, mark }) =>
      annotation(rule, action === 'deny' ? ofDenial : 'warning', { message: line, mark }),
    ),
    ...result.warnings.map((warning) => annotation('manifest', 'warning', warning)),
  ];
  all[0]?.lines.push(...ways);
  if (!serverDenial) return all;
  const denial = annotation('server-denial', ofDenial, { message: SERVER_DENIES, mark: result.mark });
  return [...all, { ...denial, lines: [...denial.lines, ...serverDenial.lines] }];
}

/** The lines of each remark on the run as a whole. */
export function remarksOf({ notes, waivers }: CheckResult): string[][] {
  const waiver = waiverLines(waivers);
  return [...notes.map((note) => [note]), ...(waiver.length > 0 ? [[`${WAIVER_INTRODUCTION}:`, ...waiver]] : [])];
}

function adviceLine({ text, command }: Advice): string {
  return command ? `${text}:  ${command}` : text;
}

/** Code hosts match a path from the repository's root, which is taken to be the working folder. */
function repositoryPath(file: string): string {
  const inside = relative('.', file);
  return (inside.split(sep)[0] === '..' && isAbsolute(file) ? file : inside).replaceAll(sep, '/');
}
