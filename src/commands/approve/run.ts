import { backUp, type Saved } from '../../backup/backup.ts';
import { type Api, connect } from '../../cluster/api.ts';
import { messageOf } from '../../util/errors.ts';
import { includesUser } from '../../verdict/policy/policy.ts';
import { savedLines } from '../backup/run.ts';
import { type Baseline, clusterBaseline } from '../check/baselines.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { checkAll } from '../check/changes.ts';
import { resultJson } from '../check/formats/json.ts';
import { readRequest } from '../check/request.ts';
import { type CheckResult, type CrdResult, checkResult, isRejected } from '../check/result.ts';
import { confirm } from '../shared/confirm.ts';
import { EXIT, type ExitCode } from '../shared/exit.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Line } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { setApproval } from './approve.ts';
import { approvalLines } from './lines.ts';

type ApproveFlags = ChangeFlags & WriteFlags & { to: string; backup: boolean };

/** What the command did about the check's result. */
interface Approving {
  lines: Line[];
  exitCode: ExitCode;
  approved?: CrdResult[];
  backups?: Saved[];
}

export async function runApprove(flags: ApproveFlags): Promise<void> {
  const request = await readRequest(flags);
  const api = connect(flags);
  const baseline = await clusterBaseline(api, flags, request.policy);
  const result = checkResult(await checkAll(flags, request, baseline), baseline, { serverDecides: !request.policy });
  const { lines, exitCode, approved = [], backups = [] } = await approveAll(api, flags, result, baseline);
  const json = resultJson(result);
  const crds = json.crds.map((one) => ({ ...one, approved: approved.some(({ crd }) => crd === one.crd) }));
  const data = { dryRun: flags.dryRun ?? false, ...json, crds, backups };
  finish(flags, { kind: 'ApproveResult', data, lines, exitCode });
}

async function approveAll(api: Api, flags: ApproveFlags, result: CheckResult, baseline: Baseline): Promise<Approving> {
  const denied = result.crds.filter(({ approvalToken }) => approvalToken);
  const pending = approvalLines(result, 'needs an approval');
  const obstacle = obstacleTo(result, denied, baseline);
  if (obstacle) return { lines: [...pending, `Nothing was approved: ${obstacle}.`], exitCode: EXIT.found };
  if (denied.length === 0) return { lines: [...pending, 'Nothing needs an approval.'], exitCode: EXIT.ok };

  const plan = `${count(denied.length, 'change')} will be approved, ${flags.backup ? `after a backup to ${flags.to}` : 'with no backup'}.`;
  await confirm(flags, api.server, [...pending, plan]);
  // All are tried first, so that a missing permission leaves none approved.
  for (const change of denied) await setApproval(api, change, { dryRun: true });
  if (flags.dryRun) return { lines: [...pending, plan, ...dryRunLines(flags)], exitCode: EXIT.ok };
  const backups = flags.backup ? await backUpFirst(api, denied, flags.to) : [];
  for (const change of denied) await setApproval(api, change);
  const tokens = denied.map(({ crd, approvalToken }) => `${crd}: approved as ${approvalToken}`);
  const lines = [...approvalLines(result, 'approved'), ...backups.flatMap(savedLines), ...tokens];
  return { lines, exitCode: EXIT.ok, approved: denied, backups };
}

function obstacleTo({ crds }: CheckResult, denied: CrdResult[], { policy, user }: Baseline): string | undefined {
  const hopeless = crds.find((change) => isRejected(change) && !change.approvalToken);
  if (hopeless) return `no approval lets ${hopeless.crd} through`;
  const mayApprove = !user.username || includesUser(policy.approvals ?? {}, user);
  return denied.length > 0 && !mayApprove ? `${user.username} is not an approver` : undefined;
}

async function backUpFirst(api: Api, denied: CrdResult[], folder: string): Promise<Saved[]> {
  const names = denied.map(({ crd }) => crd);
  try {
    return await withProgress((progress) => backUp(api, names, folder, progress));
  } catch (error) {
    throw new Error(`nothing was approved (--no-backup goes ahead without a copy): ${messageOf(error)}`);
  }
}
