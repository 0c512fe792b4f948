import { type Api, MERGE_PATCH } from '../../cluster/api.ts';
import { ApiError } from '../../cluster/errors.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { type ApiPath, collectionPath, subPath } from '../../cluster/paths.ts';
import { lostFields } from '../../kube/lost-fields.ts';
import { FIELD_MANAGER, moveEntries } from '../../kube/managed-fields.ts';
import type { Crd, KubeObject, ObjectMeta } from '../../kube/types.ts';

export interface Rewriting {
  api: Api;
  crd: Crd;
  /** The version to write through. */
  version: string;
  /** Versions that may show fields which the write would erase. */
  compareWith: string[];
  dryRun: boolean;
}

/** `lost` holds the fields that the write would have erased. If there are any, it was not made. */
export type Rewritten = { lost: string[] } | { movedManagers: string[] };

/** Has the API server store one object again. No field is sent, so no concurrent write can be undone. */
export function rewrite(job: Rewriting, listed: ObjectMeta): Promise<Rewritten> {
  const { api, crd, version, compareWith, dryRun } = job;
  const pathAt = (at: string): ApiPath => subPath(collectionPath(crd, at, listed.namespace), listed.name);
  const read = (at: string): Promise<KubeObject> => api.json({ path: pathAt(at) });
  const apiVersion = `${crd.spec.group}/${version}`;

  return retryConflicts(async (retry) => {
    const current = retry || compareWith.length > 0 ? await read(version) : { metadata: listed };
    const { resourceVersion, managedFields = [] } = current.metadata;
    for (const other of await Promise.all(compareWith.map(read))) {
      if (other.metadata.resourceVersion !== resourceVersion) throw new ApiError(409, { message: 'it keeps changing' });
      const lost = lostFields(other, current);
      if (lost.length > 0) return { lost: [...new Set(lost)] };
    }
    const old = managedFields.filter((entry) => entry.apiVersion !== apiVersion);
    await api.text({
      method: 'PATCH',
      path: pathAt(version),
      contentType: MERGE_PATCH,
      query: { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined },
      body:
        old.length > 0 ? { metadata: { resourceVersion, managedFields: moveEntries(managedFields, apiVersion) } } : {},
    });
    return { movedManagers: old.map(({ manager }) => manager || 'unknown') };
  });
}
