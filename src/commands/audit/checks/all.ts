import type { ClusterCheck, CrdCheck } from '../check.ts';
import { conversionWebhookDown } from './conversion.ts';
import { guardDown, policyInvalid } from './guard.ts';
import { helmReleases } from './helm.ts';
import { helmReleaseGone, ownerReferenceGone } from './owners.ts';
import { stuckTerminating } from './terminating.ts';
import { deprecatedVersionInUse, migrationPending, noVersionServed } from './versions.ts';

export const CLUSTER_CHECKS: ClusterCheck[] = [
  guardDown,
  policyInvalid,
  ownerReferenceGone,
  helmReleaseGone,
  helmReleases,
];

export const CRD_CHECKS: CrdCheck[] = [
  migrationPending,
  deprecatedVersionInUse,
  noVersionServed,
  stuckTerminating,
  conversionWebhookDown,
];
