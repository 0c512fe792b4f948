import { connect } from '../../cluster/api.ts';
import { clusterBaseline } from '../check/baselines.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { checkAll } from '../check/changes.ts';
import { resultJson } from '../check/formats/json.ts';
import { textLines } from '../check/formats/text.ts';
import { readRequest } from '../check/request.ts';
import { checkResult } from '../check/result.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { applyAll } from './apply.ts';

export async function runApply(flags: ChangeFlags & WriteFlags): Promise<void> {
  const { dryRun = false } = flags;
  const request = await readRequest(flags);
  const api = connect(flags);
  const baseline = await clusterBaseline(api, flags, request.policy);
  const changes = await checkAll(flags, request, baseline, { applying: true });
  // Even under another policy, since the server's denial would stop the run halfway.
  const result = checkResult(changes, baseline, { serverDecides: true });
  const { all } = changes;
  const { exitCode } = result;
  const verdicts = textLines(result);
  const changed = all.filter(({ unchanged }) => !unchanged).length;
  let summary: Line[] = [{ text: 'Nothing was applied.', tone: 'bad' }];

  if (exitCode === EXIT.ok) {
    const blocked = all.find(({ obstacle }) => obstacle);
    if (blocked) throw new Error(`nothing was applied: ${blocked.crd}: ${blocked.obstacle}`);
    if (changed > 0) await confirm(flags, api.server, [...verdicts, `${count(changed, 'CRD')} will be applied.`]);
    if (!dryRun) await withProgress((progress) => applyAll(api, all, progress));
    summary = dryRun ? dryRunLines(flags) : [`${count(changed, 'CRD')} applied, ${all.length - changed} unchanged.`];
  }
  const applied = exitCode === EXIT.ok && !dryRun;
  finish(flags, {
    kind: 'ApplyResult',
    data: { dryRun, applied, ...resultJson(result) },
    lines: [...verdicts, ...summary],
    exitCode,
  });
}
