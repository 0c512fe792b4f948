import { connect } from '../../cluster/api.ts';
import { clusterBaseline } from '../check/baselines.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { checkAll, readRequest } from '../check/changes.ts';
import type { Checked } from '../check/check.ts';
import { exitCodeOf, verdictLines, verdictsJson } from '../check/verdicts.ts';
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
  const baseline = await clusterBaseline(api, request.policy, { patient: true });
  // Whatever a check makes of it, the webhook's denial would stop the run halfway.
  const all = (await checkAll(flags, request, baseline, api)).map(
    (checked): Checked => (checked.denial ? { ...checked, verdict: 'deny' } : checked),
  );
  const exitCode = exitCodeOf(all);
  const verdicts = verdictLines(all, baseline);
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
    data: { dryRun, applied, ...verdictsJson(all, baseline) },
    lines: [...verdicts, ...summary],
    exitCode,
  });
}
