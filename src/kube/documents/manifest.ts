import { STORAGE_RECORD_ANNOTATION } from '../names.ts';
import type { Crd } from '../types.ts';
import { toCrd } from './crd.ts';
import { type Document, locate } from './document.ts';

/** A CRD to be written. */
export interface Manifest {
  /** As `toCrd` returns it. An integer beyond 2^53 is a bigint. */
  crd: Crd;
  /** The keys of `spec` as it was written, before defaults. */
  specKeys: string[];
  /** Such as `file:line`. */
  source: string;
  /** It is from a chart's templates. */
  templated: boolean;
  /** It is from a chart, whether from its templates or from `crds/`. */
  inChart?: boolean;
  notes: string[];
}

/** Throws `InputError`. */
export function toManifest(document: Document, templated: boolean): Manifest {
  const notes: string[] = [];
  const crd = toCrd(document, (path) => {
    notes.push(`${path} is not a field of a CRD: kubectl refuses it, and crd-keeper leaves it out`);
  });
  // In a CRD that was exported from a cluster, this describes that cluster at that time.
  delete crd.metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
  const specKeys = Object.keys(document.object.spec as object);
  return { crd, specKeys, source: locate(document), templated, notes };
}
