import type { Crd, CrdSpec } from '../types.ts';

/** What a CRD is called. */
export interface CrdNames {
  crd: string;
  group: string;
  names: Partial<CrdSpec['names']>;
}

export function requestedNames({ metadata, spec }: Crd): CrdNames {
  return { crd: metadata.name, group: spec.group, names: spec.names };
}

/** In a cluster, a CRD holds only those of its names that the API server has accepted. */
export function heldNames(crd: Crd): CrdNames {
  return { ...requestedNames(crd), names: crd.status?.acceptedNames ?? crd.spec.names };
}
