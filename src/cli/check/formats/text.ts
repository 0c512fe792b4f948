import type { CheckVerdict } from '../../../check/conclusion.ts';
import type { CheckResult, CrdResult } from '../../../check/result.ts';
import { waiverLines } from '../../../check/waivers.ts';
import type { Advice } from '../../../rules/rule.ts';
import { type Line, noteLines, type Outcome, type Tone } from '../../shared/output.ts';

const VERDICTS: Record<CheckVerdict, { words: string; tone: Tone }> = {
  allow: { words: 'allowed', tone: 'good' },
  warn: { words: 'allowed, with warnings', tone: 'warning' },
  approved: { words: 'approved', tone: 'warning' },
  deny: { words: 'denied', tone: 'bad' },
  refused: { words: 'refused by the API server', tone: 'bad' },
};

export const SERVER_DENIES = "crd-keeper's server in the cluster denies it:";

/** Waivers that were asked for stand alone on stdout, so that they can be saved. */
export function textOutput(result: CheckResult): Pick<Outcome, 'lines' | 'remarks'> {
  const lines = textLines(result);
  return result.waivers ? { lines: waiverLines(result.waivers), remarks: lines } : { lines };
}

export function textLines({ crds, notes }: CheckResult): Line[] {
  return [...crds.flatMap(crdLines), ...noteLines(notes)];
}

export function crdLines(result: CrdResult): Line[] {
  const beside = ({ text, command }: Advice): string => (command ? `${text}:  ${command}` : text);
  const below = ({ text, command }: Advice): string[] => (command ? [`${text}:`, `  ${command}`] : [text]);
  return [
    { text: `${result.crd}: ${verdictWords(result)}`, tone: VERDICTS[result.verdict].tone },
    ...detailLines(result, [...result.advice.map(beside), ...result.approvalAdvice.flatMap(below)]),
  ];
}

/** What stands below a CRD's heading, with `ways` after the findings. */
export function detailLines(result: CrdResult, ways: string[]): string[] {
  const { serverDenial, notes } = result;
  return [
    ...problemsOf(result),
    ...ways,
    ...(serverDenial ? [SERVER_DENIES, ...serverDenial.lines] : []),
    ...notes.map((note) => `note: ${note}`),
  ].map((line) => `  ${line}`);
}

export function problemsOf({ refusals, findings, warnings }: CrdResult): string[] {
  return [
    ...refusals.map(({ message }) => message),
    ...findings.map(({ line }) => line),
    ...warnings.map(({ message }) => `warning: ${message}`),
  ];
}

/** Such as "update denied". */
export function verdictWords({ operation, verdict, unchanged }: CrdResult): string {
  return unchanged && verdict === 'allow' ? 'unchanged' : `${operation} ${VERDICTS[verdict].words}`;
}
