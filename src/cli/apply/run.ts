import { applyAll, requireNoObstacle } from '../../check/apply.ts';
import type { Checked } from '../../check/check.ts';
import { type CheckResult, checkResult } from '../../check/result.ts';
import { checkBefore } from '../../check/run.ts';
import { EXIT } from '../../util/exit.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { resultJson } from '../check/formats/json.ts';
import { textLines } from '../check/formats/text.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';

export async function runApply(flags: ChangeFlags & WriteFlags): Promise<void> {
  const { dryRun = false } = flags;
  const { changes, baseline } = await withProgress((progress) => checkBefore('apply', flags, progress));
  // Even under another policy, since the server's denial would stop the run halfway.
  const resultOf = (all: Checked[]): CheckResult => checkResult({ ...changes, all }, baseline, { serverDecides: true });
  const report = (result: CheckResult, summary: Line[], { applied = false } = {}): void => {
    const data = { dryRun, applied, ...resultJson(result) };
    finish(flags, { kind: 'ApplyResult', data, lines: [...textLines(result), ...summary], exitCode: result.exitCode });
  };
  const { all } = changes;
  const planned = resultOf(all);
  if (planned.exitCode !== EXIT.ok) return report(planned, [{ text: 'Nothing was applied.', tone: 'bad' }]);
  requireNoObstacle(all);
  if (dryRun) return report(planned, dryRunLines(flags));

  const changed = all.filter(({ unchanged }) => !unchanged).length;
  if (changed > 0)
    await confirm(flags, baseline.api, [...textLines(planned), `${count(changed, 'CRD')} will be applied.`]);
  const done = resultOf(await withProgress((progress) => applyAll(baseline, all, progress)));
  report(done, [`${count(changed, 'CRD')} applied, ${all.length - changed} unchanged.`], { applied: true });
}
