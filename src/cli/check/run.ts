import { checkFleet } from '../../check/fleet.ts';
import type { CheckResult } from '../../check/result.ts';
import { check } from '../../check/run.ts';
import type { OutputFormat } from '../shared/flags.ts';
import { finish, type Line, type Outcome } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import type { ChangeFlags } from './change-flags.ts';
import { githubLines } from './formats/github.ts';
import { resultJson } from './formats/json.ts';
import { markdownLines } from './formats/markdown.ts';
import { sarifLines } from './formats/sarif.ts';
import { failureLines, textOutput } from './formats/text.ts';

const FORMATS: Partial<Record<OutputFormat, (result: CheckResult) => Line[]>> = {
  markdown: markdownLines,
  github: githubLines,
  sarif: sarifLines,
};

export async function runCheck(flags: ChangeFlags): Promise<void> {
  finish(flags, await checkOutcome(flags));
}

export async function checkOutcome(flags: ChangeFlags): Promise<Outcome> {
  const result = await withProgress((progress) => (flags.contexts ? checkFleet : check)(flags, progress));
  const format = FORMATS[flags.output];
  const output = format ? { lines: format(result), remarks: failureLines(result) } : textOutput(result);
  return { kind: 'CheckResult', data: resultJson(result), ...output, exitCode: result.exitCode };
}
