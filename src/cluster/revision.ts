import type { Api } from '../client/api.ts';
import { type List, METADATA_LIST } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';

/**
 * The cluster's present revision, from a list of CRDs that matches none. CRDs share one etcd with their objects, and
 * unlike a list of those, this one costs next to nothing and needs no conversion webhook or served version.
 */
export async function currentRevision(api: Api, signal: AbortSignal): Promise<string> {
  const query = { fieldSelector: 'metadata.name=none' };
  const { metadata } = await api.json<List<never>>({ path: CRDS, query, accept: METADATA_LIST, signal });
  if (!metadata.resourceVersion) throw new Error('the API server gave no resourceVersion');
  return metadata.resourceVersion;
}
