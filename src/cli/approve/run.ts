import { approveAll, needingApproval, obstacleToApproval, tryApprovals } from '../../check/approve.ts';
import type { ClusterBaseline } from '../../check/baselines.ts';
import { type CheckResult, type CrdResult, unwaived } from '../../check/result.ts';
import { checkBefore, resultFor } from '../../check/run.ts';
import type { Saved } from '../../recovery/backup.ts';
import { EXIT } from '../../util/exit.ts';
import { savedJson, savedLines } from '../backup/output.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { resultJson } from '../check/formats/json.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Outcome } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { waiverLines } from '../shared/waivers.ts';
import { approvalLines } from './lines.ts';

type ApproveFlags = ChangeFlags & WriteFlags & { to: string; backup: boolean };

/** What the command did about the check's result. */
interface Approving extends Pick<Outcome, 'lines' | 'remarks' | 'exitCode'> {
  approved?: CrdResult[];
  backups?: Saved[];
}

export async function runApprove(flags: ApproveFlags): Promise<void> {
  const { changes, baseline } = await withProgress((progress) => checkBefore('approve', flags, progress));
  const result = resultFor(flags, changes, baseline);
  const done = flags.printWaiver ? waiveInstead(result) : await approve(flags, result, baseline);
  const { approved = [], backups = [], ...output } = done;
  const json = resultJson(result);
  const crds = json.crds.map((one) => ({ ...one, approved: approved.some(({ crd }) => crd === one.crd) }));
  const data = { dryRun: flags.dryRun ?? false, ...json, crds, backups: backups.map(savedJson) };
  finish(flags, { kind: 'ApproveResult', data, ...output });
}

function waiveInstead(result: CheckResult): Approving {
  const exitCode = unwaived(result).length > 0 ? result.exitCode : EXIT.ok;
  const remarks = [...approvalLines(result, 'needs a waiver'), 'Nothing was approved, and no backup was taken.'];
  return { lines: waiverLines(result.waivers), remarks, exitCode };
}

async function approve(flags: ApproveFlags, result: CheckResult, baseline: ClusterBaseline): Promise<Approving> {
  const { api } = baseline;
  const denied = needingApproval(result);
  const pending = approvalLines(result, 'needs an approval');
  const obstacle = obstacleToApproval(result, baseline);
  if (obstacle) return { lines: [...pending, `Nothing was approved: ${obstacle}.`], exitCode: EXIT.found };
  if (denied.length === 0) return { lines: [...pending, 'Nothing needs an approval.'], exitCode: EXIT.ok };

  const plan = `${count(denied.length, 'change')} will be approved, ${flags.backup ? `after a backup to ${flags.to}` : 'with no backup'}.`;
  await confirm(flags, api, [...pending, plan]);
  await tryApprovals(api, denied);
  if (flags.dryRun) return { lines: [...pending, plan, ...dryRunLines(flags)], exitCode: EXIT.ok };
  const backups = await withProgress((progress) =>
    approveAll(api, denied, flags.backup ? flags.to : undefined, progress),
  );
  const tokens = denied.map(({ crd, approvalToken }) => `${crd}: approved as ${approvalToken}`);
  const lines = [...approvalLines(result, 'approved'), ...backups.flatMap(savedLines), ...tokens];
  return { lines, exitCode: EXIT.ok, approved: denied, backups };
}
