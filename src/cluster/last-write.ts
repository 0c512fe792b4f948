import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { type List, METADATA_LIST } from '../client/list.ts';
import { collectionPath } from '../client/paths.ts';
import type { LastWrite } from '../impact/check.ts';
import { readableVersions } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';

/** Compares an object with itself one revision earlier. It lists by name, since the server may not get objects. */
export async function lastWriteOf(api: Api, crd: Crd, metadata: ObjectMeta, signal?: AbortSignal): Promise<LastWrite> {
  const { name, namespace, resourceVersion = '' } = metadata;
  const path = collectionPath(crd, readableVersions(crd)[0] ?? '', namespace);
  const query = {
    fieldSelector: `metadata.name=${name}`,
    resourceVersion: String(BigInt(resourceVersion) - 1n),
    resourceVersionMatch: 'Exact',
  };
  try {
    const { items } = await api.json<List<KubeObject>>({ path, query, accept: METADATA_LIST, signal });
    const earlier = items?.[0]?.metadata;
    return earlier && jsonEqual(signsOfChange(earlier), signsOfChange(metadata)) ? 'rewrote' : 'changed';
  } catch (error) {
    // The API server keeps five to ten minutes of history.
    if (hasCode(error, 410)) return 'unknown';
    throw error;
  }
}

/** Some migrators also relabel managedFields, which leaves the times as they are. */
function signsOfChange({ resourceVersion, managedFields = [], ...rest }: ObjectMeta): object {
  return { ...rest, times: managedFields.flatMap(({ time }) => time ?? []).sort() };
}
