import type { Crd } from '../kube/types.ts';

declare const escaped: unique symbol;
/** A URL path whose variable parts were escaped by `apiPath`. The client takes no other. */
export type ApiPath = string & { readonly [escaped]: true };

/** Template tag that keeps every value inside one path segment. */
export function apiPath(literals: TemplateStringsArray, ...segments: string[]): ApiPath {
  return String.raw(literals, ...segments.map(escapeSegment)) as ApiPath;
}

/** `base` with further segments, such as an object's name and `status`. */
export function subPath(base: ApiPath, ...segments: string[]): ApiPath {
  return [base, ...segments.map(escapeSegment)].join('/') as ApiPath;
}

function escapeSegment(segment: string): string {
  // The API server decodes %2F before it routes, so escaping a slash is not enough.
  if (/^\.{0,2}$|[/%]/.test(segment)) throw new Error(`${JSON.stringify(segment)} is not a valid Kubernetes name`);
  return encodeURIComponent(segment);
}

export const CRDS = apiPath`/apis/apiextensions.k8s.io/v1/customresourcedefinitions`;
export const VALIDATING_WEBHOOKS = apiPath`/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations`;
export const MUTATING_WEBHOOKS = apiPath`/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations`;

export function crdPath(name: string): ApiPath {
  return subPath(CRDS, name);
}

/** A CRD's objects in one namespace, or in all of them. */
export function collectionPath(crd: Crd, version: string, namespace?: string): ApiPath {
  const { group, names } = crd.spec;
  return namespace
    ? apiPath`/apis/${group}/${version}/namespaces/${namespace}/${names.plural}`
    : apiPath`/apis/${group}/${version}/${names.plural}`;
}

/** A namespaced collection of the core group, such as `secrets`. */
export function corePath(namespace: string, resource: string): ApiPath {
  return apiPath`/api/v1/namespaces/${namespace}/${resource}`;
}
