/**
 * The garbage collector deletes an object when the last owner that it names has gone. A dependent that is detached from
 * one of several owners would therefore go with the others. So it names a stand-in that cannot be deleted, until it is
 * linked again. That is the namespace kube-public, which every cluster has and nothing else uses as an owner.
 */
import type { Api } from '../client/api.ts';
import { ApiError, hasCode } from '../client/errors.ts';
import { apiPath } from '../client/paths.ts';
import { getObject } from '../cluster/objects.ts';
import type { OwnerReference } from '../kube/types.ts';

const STAND_IN = { apiVersion: 'v1', kind: 'Namespace', name: 'kube-public' };

export async function standInOwner(api: Api): Promise<OwnerReference> {
  try {
    const { uid = '' } = (await getObject(api, apiPath`/api/v1/namespaces/${STAND_IN.name}`)).metadata;
    return { ...STAND_IN, uid };
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    const why = `it would go with its other owners unless the namespace ${STAND_IN.name} owns it too, so you must be able to get that`;
    throw new ApiError(403, { message: `${why}: ${error.message}` });
  }
}

export function withoutStandIn(references: OwnerReference[]): OwnerReference[] {
  return references.filter(
    ({ apiVersion, kind, name }) =>
      apiVersion !== STAND_IN.apiVersion || kind !== STAND_IN.kind || name !== STAND_IN.name,
  );
}
