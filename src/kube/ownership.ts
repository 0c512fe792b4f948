import type { ObjectMeta } from './types.ts';

export const HELM_RESOURCE_POLICY = 'helm.sh/resource-policy';

const MANAGED_BY = 'app.kubernetes.io/managed-by';
const RELEASE_NAME = 'meta.helm.sh/release-name';
const RELEASE_NAMESPACE = 'meta.helm.sh/release-namespace';
export const FLUX_NAME = 'helm.toolkit.fluxcd.io/name';
const FLUX_NAMESPACE = 'helm.toolkit.fluxcd.io/namespace';
const FLUX_KUSTOMIZATION = 'kustomize.toolkit.fluxcd.io/name';
const FLUX_KUSTOMIZATION_NAMESPACE = 'kustomize.toolkit.fluxcd.io/namespace';
const ARGO_CD_MANAGERS = ['argocd-controller', 'argocd-application-controller'];

export interface ReleaseName {
  name: string;
  namespace: string;
}

/** As `namespace/name`. */
export function releaseTitle({ namespace, name }: ReleaseName): string {
  return `${namespace}/${name}`;
}

/** The Helm release that claims the object. Helm does not mark what it installs from `crds/`. */
export function helmOwner({ annotations = {} }: ObjectMeta): ReleaseName | undefined {
  const name = annotations[RELEASE_NAME];
  const namespace = annotations[RELEASE_NAMESPACE];
  return name && namespace ? { name, namespace } : undefined;
}

/** The HelmRelease from which Flux installed the object. By default, Flux stores the release in its namespace. */
export function fluxOwner({ labels }: ObjectMeta): ReleaseName | undefined {
  const name = labels?.[FLUX_NAME];
  const namespace = labels?.[FLUX_NAMESPACE];
  return name && namespace ? { name, namespace } : undefined;
}

/** The Kustomization from which Flux applied the object. */
export function fluxKustomization({ labels }: ObjectMeta): ReleaseName | undefined {
  const name = labels?.[FLUX_KUSTOMIZATION];
  const namespace = labels?.[FLUX_KUSTOMIZATION_NAMESPACE];
  return name && namespace ? { name, namespace } : undefined;
}

/** The application that tracks the object. Argo CD does not mark CRDs, and then only its field manager can be named. */
export function argoCdOwner({ annotations, labels, managedFields = [] }: ObjectMeta): string | undefined {
  return (
    annotations?.['argocd.argoproj.io/tracking-id']?.split(':')[0] ??
    labels?.['argocd.argoproj.io/instance'] ??
    managedFields.find(({ manager = '' }) => ARGO_CD_MANAGERS.includes(manager))?.manager
  );
}

export function isDeployedByGitOps(metadata: ObjectMeta): boolean {
  return Boolean(argoCdOwner(metadata) ?? fluxOwner(metadata) ?? metadata.labels?.[FLUX_KUSTOMIZATION]);
}

export function isManagedByHelm({ labels }: ObjectMeta): boolean {
  return labels?.[MANAGED_BY] === 'Helm';
}

/** With the marks that Helm puts on what a release's templates hold. */
export function claimedFor(metadata: ObjectMeta, { name, namespace }: ReleaseName): ObjectMeta {
  return {
    ...metadata,
    labels: { ...metadata.labels, [MANAGED_BY]: 'Helm' },
    annotations: { ...metadata.annotations, [RELEASE_NAME]: name, [RELEASE_NAMESPACE]: namespace },
  };
}
