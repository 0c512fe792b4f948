import { type Api, MERGE_PATCH } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { crdPath, subPath } from '../client/paths.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd } from '../kube/types.ts';

export interface CrdWriteOptions {
  fieldManager?: string;
  dryRun?: boolean;
  subresource?: 'status';
  signal?: AbortSignal;
}

export function findCrd(api: Api, name: string, signal?: AbortSignal): Promise<Crd | undefined> {
  return ifFound(api.json<Crd>({ path: crdPath(name), signal }));
}

export async function requireCrd(api: Api, name: string): Promise<Crd> {
  const crd = await findCrd(api, name);
  if (!crd) throw new Error(`the cluster has no CRD named ${name} (the name is PLURAL.GROUP, as in "kubectl get crd")`);
  return crd;
}

/** Sends a JSON merge patch, and returns the CRD as it then is. */
export function patchCrd(api: Api, name: string, patch: object | string, options: CrdWriteOptions = {}): Promise<Crd> {
  const { fieldManager, dryRun, subresource, signal } = options;
  return api.json({
    method: 'PATCH',
    path: subresource ? subPath(crdPath(name), subresource) : crdPath(name),
    contentType: MERGE_PATCH,
    query: { fieldManager, dryRun: dryRun ? 'All' : undefined },
    body: patch,
    signal,
  });
}

/** With `uid`, a CRD that was created again under the same name is left alone. */
export async function deleteCrd(
  api: Api,
  name: string,
  options: { uid?: string; dryRun?: boolean } = {},
): Promise<void> {
  const request = { method: 'DELETE', path: crdPath(name) } as const;
  // A dry run must not depend on a body, which a proxy may drop. With one, the API server would ignore the query.
  if (options.dryRun) await api.text({ ...request, query: { dryRun: 'All' } });
  else await api.text({ ...request, body: { preconditions: { uid: options.uid } } });
}

/** For a CRD that is to be saved or sent back: an integer beyond 2^53 is a bigint. */
export async function findExactCrd(api: Api, name: string, signal?: AbortSignal): Promise<Crd | undefined> {
  const text = await ifFound(api.text({ path: crdPath(name), signal }));
  return text === undefined ? undefined : parseExact(text);
}
