import type { ClusterCheck, CrdCheck } from '../check.ts';
import { boundUnfit } from './bounds.ts';
import { conversionWebhookDown } from './conversion.ts';
import { recentDecisions } from './decisions.ts';
import { notEstablished } from './establishment.ts';
import { guardDown, policyInvalid, waiverUnexplained } from './guard.ts';
import { helmReleases } from './helm.ts';
import { helmReleaseGone } from './helm-owner.ts';
import { ownerReferences } from './owners.ts';
import { protectionUnmatched } from './protection.ts';
import { guardCannotRead, guardHoldsMissing, guardLimitsMissing, guardMutationMissing } from './rights.ts';
import { stuckTerminating } from './terminating.ts';
import { deprecatedVersionInUse, migrationPending, noVersionServed, preferredVersionLossy } from './versions.ts';

export const CLUSTER_CHECKS: ClusterCheck[] = [
  guardDown,
  guardMutationMissing,
  policyInvalid,
  waiverUnexplained,
  recentDecisions,
  guardCannotRead,
  guardLimitsMissing,
  guardHoldsMissing,
  protectionUnmatched,
  ownerReferences,
  helmReleaseGone,
  helmReleases,
];

export const CRD_CHECKS: CrdCheck[] = [
  migrationPending,
  deprecatedVersionInUse,
  noVersionServed,
  preferredVersionLossy,
  boundUnfit,
  notEstablished,
  stuckTerminating,
  conversionWebhookDown,
];
