import type { Api } from '../client/api.ts';
import { patchCrd, requireCrd } from '../cluster/crds.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { FIELD_MANAGER } from '../kube/managed-fields.ts';
import { MIGRATED_WRITERS_ANNOTATION, withMigratedWriters } from '../kube/migrated-writers.ts';
import type { ManagedFieldsEntry } from '../kube/types.ts';

/** Field managers, by the version at which they wrote. */
export type Writers = Map<string, Set<string>>;

export function addWriters(writers: Writers, entries: ManagedFieldsEntry[]): void {
  for (const { apiVersion = '', manager } of entries) {
    const version = apiVersion.split('/').at(-1) ?? '';
    writers.set(version, (writers.get(version) ?? new Set<string>()).add(manager || 'unknown'));
  }
}

/** Writes through /status, which the trim needs too, so that `migrate` needs no right to change a CRD's spec. */
export async function noteWriters(api: Api, name: string, writers: Writers): Promise<void> {
  if (writers.size === 0) return;
  await retryConflicts(async () => {
    const crd = await requireCrd(api, name);
    const note = withMigratedWriters(crd, writers);
    if (note === undefined) return;
    const { resourceVersion } = crd.metadata;
    const metadata = { resourceVersion, annotations: { [MIGRATED_WRITERS_ANNOTATION]: note } };
    await patchCrd(api, name, { metadata }, { subresource: 'status', fieldManager: FIELD_MANAGER });
  });
}
