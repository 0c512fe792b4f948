import { HELM_RESOURCE_POLICY, isManagedByHelm } from '../kube/ownership.ts';
import type { Crd } from '../kube/types.ts';
import { deletionProtection, exceptionFor, type Policy, settingsFor, type User } from '../verdict/policy/policy.ts';
import type { Route } from './app.ts';
import { ADMIT, type AdmissionResponse, annotate } from './response.ts';
import { readCrdReview } from './review.ts';

/** With this annotation on the live CRD, an upgrade or rollback that drops the CRD leaves it in place. */
export function helmKeepRoute(policy: () => Policy): Route<Crd> {
  return {
    path: '/mutate/helm-keep',
    read: readCrdReview,
    failsOpen: true,
    handle({ request: { operation, object, userInfo } }): AdmissionResponse {
      if (operation === 'DELETE') return ADMIT;
      const { name, annotations } = object.metadata;
      const isWanted =
        isManagedByHelm(object.metadata) &&
        annotations?.[HELM_RESOURCE_POLICY] === undefined &&
        isProtected(policy(), name, userInfo);
      return isWanted ? annotate(object.metadata, { [HELM_RESOURCE_POLICY]: 'keep' }) : ADMIT;
    },
  };
}

/** Warn mode for the whole cluster is a stage of a rollout, not a wish that CRDs be deleted. */
function isProtected(policy: Policy, name: string, user: User): boolean {
  const mode = exceptionFor(policy, name, user)?.mode ?? 'enforce';
  return deletionProtection({ ...settingsFor(policy, name, user), mode }) === 'enforce';
}
