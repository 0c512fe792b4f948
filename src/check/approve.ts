import type { Api } from '../client/api.ts';
import { patchCrd } from '../cluster/crds.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';

export async function setApproval(
  api: Api,
  { crd, approvalToken }: { crd: string; approvalToken?: string },
  { dryRun = false } = {},
): Promise<void> {
  const patch = { metadata: { annotations: { [APPROVAL_ANNOTATION]: approvalToken } } };
  await patchCrd(api, crd, patch, { fieldManager: FIELD_MANAGER, dryRun });
}
