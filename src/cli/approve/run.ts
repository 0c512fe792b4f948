import { setApproval } from '../../check/approve.ts';
import { type Baseline, clusterBaseline } from '../../check/baselines.ts';
import { checkAll } from '../../check/changes.ts';
import { readRequest } from '../../check/request.ts';
import { type CheckResult, type CrdResult, checkResult, isRejected, unwaived } from '../../check/result.ts';
import { waiverLines } from '../../check/waivers.ts';
import { type Api, connect } from '../../client/api.ts';
import { backUp, type Saved } from '../../recovery/backup.ts';
import { messageOf } from '../../util/errors.ts';
import { EXIT } from '../../util/exit.ts';
import { approvalTermsFor, whyNotApprover } from '../../verdict/policy/approval-terms.ts';
import { savedLines } from '../backup/run.ts';
import type { ChangeFlags } from '../check/change-flags.ts';
import { resultJson } from '../check/formats/json.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { count, dryRunLines, finish, type Outcome } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { approvalLines } from './lines.ts';

type ApproveFlags = ChangeFlags & WriteFlags & { to: string; backup: boolean };

/** What the command did about the check's result. */
interface Approving extends Pick<Outcome, 'lines' | 'remarks' | 'exitCode'> {
  approved?: CrdResult[];
  backups?: Saved[];
}

export async function runApprove(flags: ApproveFlags): Promise<void> {
  const request = await readRequest(flags);
  const api = connect(flags);
  const baseline = await clusterBaseline(api, flags, request.policy);
  const options = { serverDecides: !request.policy, printWaiver: flags.printWaiver };
  const changes = await withProgress((progress) => checkAll(flags, request, baseline, { progress }));
  const result = checkResult(changes, baseline, options);
  const done = flags.printWaiver ? waiveInstead(result) : await approveAll(api, flags, result, baseline);
  const { approved = [], backups = [], ...output } = done;
  const json = resultJson(result);
  const crds = json.crds.map((one) => ({ ...one, approved: approved.some(({ crd }) => crd === one.crd) }));
  const data = { dryRun: flags.dryRun ?? false, ...json, crds, backups };
  finish(flags, { kind: 'ApproveResult', data, ...output });
}

function waiveInstead(result: CheckResult): Approving {
  const exitCode = unwaived(result).length > 0 ? result.exitCode : EXIT.ok;
  const remarks = [...approvalLines(result, 'needs a waiver'), 'Nothing was approved, and no backup was taken.'];
  return { lines: waiverLines(result.waivers), remarks, exitCode };
}

async function approveAll(api: Api, flags: ApproveFlags, result: CheckResult, baseline: Baseline): Promise<Approving> {
  const denied = result.crds.filter(({ approvalToken }) => approvalToken);
  const pending = approvalLines(result, 'needs an approval');
  const obstacle = obstacleTo(result, denied, baseline);
  if (obstacle) return { lines: [...pending, `Nothing was approved: ${obstacle}.`], exitCode: EXIT.found };
  if (denied.length === 0) return { lines: [...pending, 'Nothing needs an approval.'], exitCode: EXIT.ok };

  const plan = `${count(denied.length, 'change')} will be approved, ${flags.backup ? `after a backup to ${flags.to}` : 'with no backup'}.`;
  await confirm(flags, api, [...pending, plan]);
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
  // If the API server did not say who the user is, the server decides.
  if (!user.username) return undefined;
  return denied.map(({ crd }) => whyNotApprover(approvalTermsFor(policy, crd, user), user)).find(Boolean);
}

async function backUpFirst(api: Api, denied: CrdResult[], folder: string): Promise<Saved[]> {
  const names = denied.map(({ crd }) => crd);
  try {
    return await withProgress((progress) => backUp(api, names, folder, progress));
  } catch (error) {
    throw new Error(`nothing was approved (--no-backup goes ahead without a copy): ${messageOf(error)}`);
  }
}
