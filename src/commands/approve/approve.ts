import { type Api, MERGE_PATCH } from '../../cluster/api.ts';
import { crdPath } from '../../cluster/paths.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION } from '../../kube/names.ts';
import type { Checked } from '../check/check.ts';

/** The token that lifts the denial, if there is one. The webhook may deny what a check from here does not. */
export function tokenFor({ decision, denial, webhookToken }: Checked): string | undefined {
  return decision?.approval?.token ?? (denial && webhookToken);
}

export async function setApproval(api: Api, checked: Checked, dryRun: boolean): Promise<void> {
  await api.text({
    method: 'PATCH',
    path: crdPath(checked.crd),
    contentType: MERGE_PATCH,
    query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
    body: { metadata: { annotations: { [APPROVAL_ANNOTATION]: tokenFor(checked) } } },
  });
}
