import { backUp, type Saved } from '../../backup/backup.ts';
import { type Api, connect } from '../../cluster/api.ts';
import { messageOf } from '../../util/errors.ts';
import { includesUser } from '../../verdict/policy/policy.ts';
import { savedLines } from '../backup/run.ts';
import { clusterBaseline } from '../check/baselines.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { checkAll, readRequest } from '../check/changes.ts';
import type { Checked } from '../check/check.ts';
import { verdictLines, verdictsJson } from '../check/verdicts.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { setApproval, tokenFor } from './approve.ts';

type ApproveFlags = ChangeFlags & WriteFlags & { to: string; backup: boolean };

export async function runApprove(flags: ApproveFlags): Promise<void> {
  const { dryRun = false } = flags;
  const request = await readRequest(flags);
  const api = connect(flags);
  const baseline = await clusterBaseline(api, request.policy);
  const all = await checkAll(flags, request, baseline, api);
  const verdicts = verdictLines(all, baseline, { ways: false });
  const denied = all.filter(tokenFor);
  const conclude = (approved: Checked[], backups: Saved[], lines: Line[], exitCode: 0 | 1): void => {
    const crds = verdictsJson(all, baseline, (checked) => ({ approved: !dryRun && approved.includes(checked) }));
    finish(flags, {
      kind: 'ApproveResult',
      data: { dryRun, ...crds, backups },
      lines: [...verdicts, ...lines],
      exitCode,
    });
  };

  const hopeless = all.find((checked) => ['deny', 'refused'].includes(checked.verdict) && !tokenFor(checked));
  if (hopeless)
    return conclude([], [], [`Nothing was approved: no approval lets ${hopeless.crd} through.`], EXIT.found);
  if (denied.length === 0) return conclude([], [], ['Nothing needs an approval.'], EXIT.ok);
  if (baseline.user.username && !includesUser(baseline.policy.approvals ?? {}, baseline.user)) {
    return conclude([], [], [`Nothing was approved: ${baseline.user.username} is not an approver.`], EXIT.found);
  }

  const plan = `${count(denied.length, 'change')} will be approved, ${flags.backup ? `after a backup to ${flags.to}` : 'with no backup'}.`;
  await confirm(flags, api.server, [...verdicts, plan]);
  // All are tried first, so that a missing permission leaves none approved.
  for (const checked of denied) await setApproval(api, checked, true);
  if (dryRun) return conclude(denied, [], [plan, ...dryRunLines(flags)], EXIT.ok);
  const backups = flags.backup ? await backUpFirst(api, denied, flags.to) : [];
  for (const checked of denied) await setApproval(api, checked, false);
  const approvals = denied.map((checked) => `${checked.crd}: approved as ${tokenFor(checked)}`);
  conclude(denied, backups, [...backups.flatMap(savedLines), ...approvals], EXIT.ok);
}

async function backUpFirst(api: Api, denied: Checked[], folder: string): Promise<Saved[]> {
  const names = denied.map(({ crd }) => crd);
  try {
    return await withProgress((progress) => backUp(api, names, folder, progress));
  } catch (error) {
    throw new Error(`nothing was approved (--no-backup goes ahead without a copy): ${messageOf(error)}`);
  }
}
