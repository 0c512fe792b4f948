import type { Api } from '../cluster/api.ts';
import { liveMetadata } from '../cluster/known-crds.ts';
import { ownersGone } from '../cluster/owners.ts';
import type { Change, Crd } from '../kube/types.ts';
import type { Context } from '../verdict/advice.ts';
import type { Decision } from '../verdict/decide.ts';
import { denialMessage, warningLines } from '../verdict/message.ts';
import type { Route } from './app.ts';
import { auditAnnotations, type Trail } from './audit-trail.ts';
import type { Call } from './call.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import { type AdmissionRequest, readCrdReview } from './review.ts';
import type { Reviewer } from './reviewer.ts';

const GARBAGE_COLLECTORS = [
  'system:serviceaccount:kube-system:generic-garbage-collector',
  'system:kube-controller-manager',
];

export function validateRoute(api: Api, review: Reviewer, trail: Trail): Route<Crd> {
  return {
    path: '/validate',
    read: readCrdReview,
    async handle(call): Promise<AdmissionResponse> {
      const change = changeOf(call.request);
      if (!change) return ADMIT;
      const decision = await review(change, call);
      // After the answer has gone.
      setImmediate(trail, decision, call.request);
      const context = await contextOf(api, decision, call);
      return {
        ...(decision.verdict === 'deny' ? deny(denialMessage(decision, context)) : ADMIT),
        warnings: warningLines(decision, context),
        auditAnnotations: auditAnnotations([decision]),
      };
    },
  };
}

/** The name is taken from the old object, since a collection delete has none in the request. */
function changeOf({ operation, oldObject, object, subResource, userInfo }: AdmissionRequest<Crd>): Change | undefined {
  // The API server removes its finalizer only after the objects, even where nobody else could list them.
  if (operation === 'CREATE' || (subResource === 'status' && userInfo.username === 'system:apiserver'))
    return undefined;
  if (operation === 'UPDATE') return { type: 'update', before: oldObject, after: object };
  // Schemas are most of a CRD's size, and a delete would hold them for as long as its list takes.
  for (const version of oldObject.spec.versions) version.schema = undefined;
  return { type: 'delete', before: oldObject };
}

async function contextOf(api: Api, { change, approval }: Decision, { request, signal }: Call<Crd>): Promise<Context> {
  if (change.type !== 'delete' || !approval || !change.before.metadata.ownerReferences) return {};
  if (GARBAGE_COLLECTORS.includes(request.userInfo.username ?? '')) return { ownersGone: true };
  try {
    // The live CRD's owners, so that a forged review cannot choose what is read.
    return { ownersGone: await ownersGone(api, await liveMetadata(api, change.before, signal), signal) };
  } catch {
    // The denial stands without this remark.
    return {};
  }
}
