import { isAbsolute, relative, sep } from 'node:path';
import type { CheckResult, CrdResult, PlacedMessage } from '../../../check/result.ts';
import { WAIVER_INTRODUCTION, waiverLines } from '../../../check/waivers.ts';
import type { SourcePosition } from '../../../input/manifests.ts';
import type { Advice } from '../../../rules/rule.ts';
import { SERVER_DENIES } from './text.ts';

/** One problem at one place, as the formats that mark lines of a pull request need it. */
export interface Annotation {
  crd: string;
  /** A rule's id, or `refused`, `manifest` or `server-denial`. */
  rule: string;
  level: 'error' | 'warning';
  lines: string[];
  position?: SourcePosition;
}

export function annotationsOf(result: CrdResult): Annotation[] {
  const { crd, verdict, serverDenial } = result;
  const ways = [...result.advice, ...result.approvalAdvice].map(adviceLine);
  const annotation = (rule: string, level: Annotation['level'], { message, position }: PlacedMessage): Annotation => ({
    crd,
    rule,
    level,
    lines: [message],
    position: position && { ...position, file: repositoryPath(position.file) },
  });
  // A denial that an approval lifted fails nothing.
  const ofDenial = verdict === 'deny' ? 'error' : 'warning';
  const all = [
    ...result.refusals.map((refusal) => annotation('refused', 'error', refusal)),
    ...result.findings.map(({ rule, action, line, position }) =>
      annotation(rule, action === 'deny' ? ofDenial : 'warning', { message: line, position }),
    ),
    ...result.warnings.map((warning) => annotation('manifest', 'warning', warning)),
  ];
  all[0]?.lines.push(...ways);
  if (!serverDenial) return all;
  const denial = annotation('server-denial', ofDenial, { message: SERVER_DENIES, position: result.position });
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
