import { text } from 'node:stream/consumers';
import { type Api, MERGE_PATCH } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { peek } from '../client/list.ts';
import { collectionPath, crdPath } from '../client/paths.ts';
import type { Crd } from '../kube/types.ts';

/** The warnings that a dry run of this merge patch draws, as one text. */
export async function warningsOfDryRun(api: Api, crdName: string, patch: object): Promise<string> {
  const request = { path: crdPath(crdName), query: { dryRun: 'All' }, body: patch, contentType: MERGE_PATCH };
  const response = await api.stream({ method: 'PATCH', ...request });
  await text(response);
  return response.headers.warning ?? '';
}

/** Whether the API server can give the CRD's first object at this version, which may take its conversion webhook. */
export async function isReadableAt(api: Api, crd: Crd, version: string): Promise<boolean> {
  try {
    await peek(api, { path: collectionPath(crd, version), query: { limit: 1, timeout: '10s' } });
    return true;
  } catch (error) {
    if (hasCode(error, 500, 504)) return false;
    throw error;
  }
}
