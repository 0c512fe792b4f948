import type { Keeping } from '../../helm/keep.ts';

/** What `helm keep -o json` prints. Fields are added, but never renamed or removed. */
export interface HelmKeepResult {
  dryRun: boolean;
  releases: KeptRelease[];
  notes: string[];
}

export interface KeptRelease {
  name: string;
  namespace: string;
  revision: number;
  /** The CRDs in the release's manifest. */
  crds: string[];
  changed: boolean;
  /** The Services, as `namespace/name`, that an uninstall deletes although these CRDs convert through them. */
  conversionServices: { service: string; crds: string[] }[];
  /** The HelmRelease, as `namespace/name`. */
  flux?: string;
  skipped?: true;
  failure?: string;
}

export function keptRelease(keeping: Keeping): KeptRelease {
  const { name, namespace, revision, crds, changed, flux, skipped, failure } = keeping;
  const conversionServices = [...keeping.conversionServices].map(([service, crds]) => ({ service, crds }));
  return { name, namespace, revision, crds, changed, conversionServices, flux, skipped, failure };
}
