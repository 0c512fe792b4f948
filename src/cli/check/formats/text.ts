import type { CheckVerdict } from '../../../check/conclusion.ts';
import type { CheckResult, CrdResult, UnrenderedResult } from '../../../check/result.ts';
import type { Advice } from '../../../rules/rule.ts';
import { inContexts } from '../../shared/fleet.ts';
import { type Line, noteLines, type Outcome, type Tone } from '../../shared/output.ts';
import { waiverLines } from '../../shared/waivers.ts';
import { clusterLines, summaryOf } from './summary.ts';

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
  const { crds, cluster, clusters } = result;
  const table = clusters ? ['', ...clusterLines(result)] : [];
  const summary = cluster || clusters || crds.length === 0 ? [summaryOf(result)] : [];
  const lines = [...textLines(result), ...table, ...summary];
  return result.waivers ? { lines: waiverLines(result.waivers), remarks: lines } : { lines };
}

export function textLines(result: CheckResult): Line[] {
  const { crds, unrendered, notes } = result;
  const errors = unrendered.map((one): Line => ({ text: `error: ${unrenderedSentence(one)}`, tone: 'bad' }));
  return [...crds.flatMap(crdLines), ...errors, ...noteLines(notes)];
}

/** For the log, when the result goes to a file: what could not be checked. */
export function failureLines({ unrendered, clusters = [] }: CheckResult): Line[] {
  const failed = clusters.flatMap(({ context, error }) => (error === undefined ? [] : `${context}: ${error}`));
  return [...failed, ...unrendered.map(unrenderedSentence)].map((text) => `error: ${text}`);
}

export function unrenderedSentence({ source, message }: UnrenderedResult): string {
  return `${source}: ${message} (--allow-unrendered accepts that)`;
}

/** In a fleet, a command names its clusters. Helm's are left out then, since they would run in the current one. */
export function waysOf({ advice }: CrdResult): Advice[] {
  return advice.flatMap(({ text, command, contexts }) => {
    if (!command || !contexts) return { text, command };
    return command.startsWith('helm ') ? [] : { text, command: inContexts(command, contexts) };
  });
}

export function crdLines(result: CrdResult): Line[] {
  const beside = ({ text, command }: Advice): string => (command ? `${text}:  ${command}` : text);
  const below = ({ text, command }: Advice): string[] => (command ? [`${text}:`, `  ${command}`] : [text]);
  return [
    {
      text: `${result.crd}: ${verdictWords(result)}${result.contexts ? ` on ${result.contexts.join(', ')}` : ''}`,
      tone: VERDICTS[result.verdict].tone,
    },
    ...detailLines(result, [...waysOf(result).map(beside), ...result.approvalAdvice.flatMap(below)]),
  ];
}

/** What stands below a CRD's heading, with `ways` after the findings. */
export function detailLines(result: CrdResult, ways: string[]): string[] {
  const { serverDenial, notes, installer, source } = result;
  const problems = problemsOf(result);
  return [
    ...(installer && problems.length > 0 ? [`from ${installer}, at ${source}`] : []),
    ...problems,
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
