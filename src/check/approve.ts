import type { Api } from '../client/api.ts';
import { patchCrd } from '../cluster/crds.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { backUp, type Saved } from '../recovery/backup.ts';
import { messageOf } from '../util/errors.ts';
import type { Progress } from '../util/progress.ts';
import { approvalTermsFor, whyNotApprover } from '../verdict/policy/approval-terms.ts';
import type { Baseline } from './baselines.ts';
import { type CheckResult, type CrdResult, isRejected } from './result.ts';

export function needingApproval({ crds }: CheckResult): CrdResult[] {
  return crds.filter(({ approvalToken }) => approvalToken);
}

/** Why approving would not let the whole change through. */
export function obstacleToApproval(result: CheckResult, { policy, user }: Baseline): string | undefined {
  const hopeless = result.crds.find((change) => isRejected(change) && !change.approvalToken);
  if (hopeless) return `no approval lets ${hopeless.crd} through`;
  // If the API server did not say who the user is, the server decides.
  if (!user.username) return undefined;
  return needingApproval(result)
    .map(({ crd }) => whyNotApprover(approvalTermsFor(policy, crd, user), user))
    .find(Boolean);
}

/** As dry runs, so that a missing permission leaves none approved. */
export async function tryApprovals(api: Api, denied: CrdResult[]): Promise<void> {
  for (const change of denied) await setApproval(api, change, { dryRun: true });
}

/** After a backup to `folder`, if there is one. */
export async function approveAll(
  api: Api,
  denied: CrdResult[],
  folder: string | undefined,
  progress: Progress,
): Promise<Saved[]> {
  const names = denied.map(({ crd }) => crd);
  const backups =
    folder === undefined
      ? []
      : await backUp(api, names, folder, progress).catch((error) => {
          throw new Error(`nothing was approved (--no-backup goes ahead without a copy): ${messageOf(error)}`);
        });
  for (const change of denied) await setApproval(api, change);
  return backups;
}

async function setApproval(
  api: Api,
  { crd, approvalToken }: { crd: string; approvalToken?: string },
  { dryRun = false } = {},
): Promise<void> {
  const patch = { metadata: { annotations: { [APPROVAL_ANNOTATION]: approvalToken } } };
  await patchCrd(api, crd, patch, { fieldManager: FIELD_MANAGER, dryRun });
}
