import { USED_APPROVALS_ANNOTATION } from '../kube/names.ts';
import type { Crd } from '../kube/types.ts';
import { nextUsedApprovals } from '../verdict/approval.ts';
import type { Route } from './app.ts';
import { type AdmissionResponse, annotate, withPatchOf } from './response.ts';

/** Has a mutating route also list the approvals that an update uses up. What a client writes there is replaced. */
export function withUsedApprovals(route: Route<Crd>): Route<Crd> {
  return {
    ...route,
    async handle(call): Promise<AdmissionResponse> {
      const response = await route.handle(call);
      const { operation, subResource, oldObject: before, object } = call.request;
      if (operation !== 'UPDATE') return response;
      // The API server has yet to discard the part that this endpoint does not write.
      const after = subResource === 'status' ? { ...object, spec: before.spec } : { ...object, status: before.status };
      const used = nextUsedApprovals({ type: 'update', before, after }, Date.now());
      return withPatchOf(response, annotate(object.metadata, USED_APPROVALS_ANNOTATION, used));
    },
  };
}
