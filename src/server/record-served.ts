import { isManagedByHelm } from '../kube/ownership.ts';
import { nextServedSince, SERVED_SINCE_ANNOTATION } from '../kube/served-since.ts';
import type { Crd } from '../kube/types.ts';
import type { Route } from './app.ts';
import { type AdmissionResponse, annotate, withPatchOf } from './response.ts';

/** Has a mutating route also note when a Helm-managed CRD gains a version. What a client writes there is replaced. */
export function withServedSince(route: Route<Crd>): Route<Crd> {
  return {
    ...route,
    async handle(call): Promise<AdmissionResponse> {
      const response = await route.handle(call);
      const { operation, oldObject: before, object: after } = call.request;
      if (operation !== 'UPDATE') return response;
      const value = isManagedByHelm(after.metadata) ? nextServedSince(before, after, Date.now()) : undefined;
      return withPatchOf(response, annotate(after.metadata, SERVED_SINCE_ANNOTATION, value));
    },
  };
}
