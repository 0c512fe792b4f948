import { type Api, MERGE_PATCH } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { type Follower, followObject } from '../client/follow.ts';
import { apiPath, subPath } from '../client/paths.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { type PolicyRule, readableIn } from './rbac.ts';

const CLUSTER_ROLES = apiPath`/apis/rbac.authorization.k8s.io/v1/clusterroles`;
export const POLICIES = apiPath`/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicies`;
export const BINDINGS = apiPath`/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings`;

export interface ClusterRole {
  metadata: ObjectMeta;
  rules: PolicyRule[] | null;
}

export interface PolicyBinding {
  metadata: ObjectMeta;
  spec: {
    policyName: string;
    validationActions: string[];
    matchResources?: object;
    paramRef?: { name?: string; namespace?: string };
  };
}

/** The ClusterRole that follows the cluster's CRDs. An install with a list in `rbac.apiGroups` has none. */
export function grantName(install: string): string {
  return `${install}-objects`;
}

/** The ValidatingAdmissionPolicy that limits the server's writes, and its binding. */
export function limitsName(install: string): string {
  return `${install}-limits`;
}

export function findGrant(api: Api, install: string, signal?: AbortSignal): Promise<ClusterRole | undefined> {
  return ifFound(api.json<ClusterRole>({ path: subPath(CLUSTER_ROLES, grantName(install)), signal }));
}

export function followGrant(api: Api, install: string, follower: Follower<ClusterRole | undefined>): Promise<void> {
  return followObject(api, CLUSTER_ROLES, grantName(install), follower);
}

/** Rejects with a 409 if the role has changed since it was read. */
export async function replaceRules(
  api: Api,
  { metadata: { name, resourceVersion } }: ClusterRole,
  rules: PolicyRule[],
  signal: AbortSignal,
): Promise<void> {
  const body = { metadata: { resourceVersion }, rules };
  await api.text({ method: 'PATCH', path: subPath(CLUSTER_ROLES, name), contentType: MERGE_PATCH, body, signal });
}

/** The caller's rights as the API server's authorizer sees them, which is a moment after a role is stored. */
export async function readOwnRules(api: Api, namespace: string, signal: AbortSignal): Promise<PolicyRule[]> {
  const { status } = await api.json<{ status: { resourceRules: PolicyRule[] } }>({
    method: 'POST',
    path: apiPath`/apis/authorization.k8s.io/v1/selfsubjectrulesreviews`,
    body: { spec: { namespace } },
    signal,
  });
  return status.resourceRules;
}

/** The names of the CRDs whose objects the grant covers, or undefined if the install does not follow the CRDs. */
export async function readGrantedCrds(api: Api, install: string): Promise<Set<string> | undefined> {
  const grant = await findGrant(api, install);
  return grant && readableIn(grant.rules ?? []);
}

/** The install's `rbac.apiGroups`, or undefined if it has no such list. */
export async function readListedGroups(api: Api, install: string): Promise<string[] | undefined> {
  const role = await ifFound(api.json<ClusterRole>({ path: subPath(CLUSTER_ROLES, install) }));
  return role?.rules?.find(({ resources, verbs }) => resources?.includes('*') && verbs.includes('list'))?.apiGroups;
}

/** Whether the admission policy exists, and its binding of the same name makes it deny. */
export async function isEnforced(api: Api, name: string): Promise<boolean> {
  return (await enforcingBinding(api, name)) !== undefined;
}

/** The binding of an admission policy that is enforced. */
export async function enforcingBinding(api: Api, name: string): Promise<PolicyBinding | undefined> {
  const [policy, binding] = await Promise.all([
    ifFound(api.json({ path: subPath(POLICIES, name) })),
    ifFound(api.json<PolicyBinding>({ path: subPath(BINDINGS, name) })),
  ]);
  return policy !== undefined && enforces(binding, name) ? binding : undefined;
}

/** Reports whether the admission policy is enforced, first and after each change, until the signal aborts. */
export function followEnforced(
  api: Api,
  name: string,
  onValue: (isEnforced: boolean) => void,
  signal: AbortSignal,
): void {
  const found: { policy?: boolean; binding?: boolean } = {};
  const note = (part: keyof typeof found, present: boolean): void => {
    found[part] = present;
    if (found.policy !== undefined && found.binding !== undefined) onValue(found.policy && found.binding);
  };
  const follower = <T>(part: keyof typeof found, isPresent: (object?: T) => boolean): Follower<T | undefined> => ({
    signal,
    onValue: (object) => note(part, isPresent(object)),
    // The last answer stands while the watch is tried again.
    onError(): void {},
  });
  void followObject(api, POLICIES, name, follower('policy', Boolean));
  void followObject(
    api,
    BINDINGS,
    name,
    follower<PolicyBinding>('binding', (binding) => enforces(binding, name)),
  );
}

function enforces(binding: PolicyBinding | undefined, policyName: string): boolean {
  if (binding?.spec.policyName !== policyName) return false;
  // The chart's bindings have no matchResources, which can only exempt requests from the policy.
  return binding.spec.validationActions.includes('Deny') && !binding.spec.matchResources;
}
