import { isDeployedByGitOps } from '../kube/ownership.ts';
import type { Crd } from '../kube/types.ts';
import type { AdmissionRequest } from './review.ts';

const GARBAGE_COLLECTORS = [
  'system:serviceaccount:kube-system:generic-garbage-collector',
  'system:kube-controller-manager',
];

/** Where these deploy to another cluster, they may come as a user of the cloud's, and not as a service account. */
const GITOPS_FIELD_MANAGERS = ['argocd-controller', 'kustomize-controller', 'helm-controller'];

export function isGarbageCollector({ userInfo }: AdmissionRequest<unknown>): boolean {
  return GARBAGE_COLLECTORS.includes(userInfo.username ?? '');
}

/** Whether a program that applies manifests sent the request, so that nobody is there to read the answer. */
export function isFromController(request: AdmissionRequest<unknown>): boolean {
  if (GITOPS_FIELD_MANAGERS.includes(request.options?.fieldManager ?? '')) return true;
  return Boolean(request.userInfo.username?.startsWith('system:serviceaccount:')) && !isGarbageCollector(request);
}

/** Whether the change is likely to come from Git, where a waiver can be reviewed with it. */
export function isFromGit(request: AdmissionRequest<unknown>, crd: Crd): boolean {
  return isFromController(request) || (!request.dryRun && isDeployedByGitOps(crd.metadata));
}
