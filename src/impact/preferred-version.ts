import { preferredVersion, servedVersions, storageVersion, usesConversionWebhook } from '../kube/crd.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import { CrdComparison } from './comparison.ts';
import { lossCheck, lossHits, throughKubectl } from './losses.ts';

export interface LossyPreferredVersion {
  version: string;
  /** The version at which to read objects for `lostPaths`. */
  readAt: string;
  /** The fields that a write with kubectl would erase, leaving out status and defaults. */
  lostPaths(object: KubeObject): string[];
}

/** The version that kubectl uses, if it lacks fields that the storage version has. No change is needed to lose them. */
export function lossyPreferredVersion(crd: Crd): LossyPreferredVersion | undefined {
  const version = preferredVersion(crd);
  const readAt = storageVersion(crd);
  if (!version || usesConversionWebhook(crd) || !servedVersions(crd).includes(readAt)) return undefined;
  const comparison = new CrdComparison({ type: 'update', before: crd, after: crd });
  const check = lossCheck(comparison, readAt, version, throughKubectl(version));
  if (check.paths.length === 0) return undefined;
  const lostPaths = (object: KubeObject): string[] =>
    lossHits([check], object).flatMap(({ rule, path }) => (rule === 'fields-pruned' && path ? [path] : []));
  return { version, readAt, lostPaths };
}
