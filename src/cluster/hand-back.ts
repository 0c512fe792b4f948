import type { Api } from '../client/api.ts';
import { FIELD_MANAGER, moveEntries } from '../kube/managed-fields.ts';
import type { Crd } from '../kube/types.ts';
import { patchCrd, requireCrd } from './crds.ts';
import { retryConflicts } from './failures.ts';

/**
 * Gives the fields of a CRD that this program owns to `manager`. Helm 4, Argo CD and Flux apply server-side, and their
 * next change would otherwise conflict with those fields.
 */
export function handBack(api: Api, name: string, manager: string): Promise<Crd> {
  return retryConflicts(async () => {
    const { apiVersion, metadata } = await requireCrd(api, name);
    const entries = (metadata.managedFields ?? []).map((entry) =>
      entry.manager === FIELD_MANAGER && !entry.subresource ? { ...entry, manager, operation: 'Apply' } : entry,
    );
    return patchCrd(api, name, {
      metadata: { resourceVersion: metadata.resourceVersion, managedFields: moveEntries(entries, apiVersion) },
    });
  });
}
