import { applyBroken } from './apply-broken.ts';
import { approvalRefused } from './approval-refused.ts';
import { checkIncomplete } from './check-incomplete.ts';
import { cleanupSkipped } from './cleanup-skipped.ts';
import { conversionUnreachable } from './conversion-unreachable.ts';
import { defaultChanged } from './default-changed.ts';
import { featureRemoved } from './feature-removed.ts';
import { fieldsNotStored } from './fields-not-stored.ts';
import { fieldsPruned } from './fields-pruned.ts';
import { minorFieldsPruned } from './minor-fields-pruned.ts';
import { notEvaluated } from './not-evaluated.ts';
import { objectsDeleted } from './objects-deleted.ts';
import { objectsInvalid } from './objects-invalid.ts';
import { objectsStuck } from './objects-stuck.ts';
import { objectsUnmigrated } from './objects-unmigrated.ts';
import type { Action, Rule } from './rule.ts';
import { servedVersionDropped } from './served-version-dropped.ts';
import { snapshotFailed } from './snapshot-failed.ts';
import { staleCrd } from './stale-crd.ts';
import { storedVersionRemoved } from './stored-version-removed.ts';

const LIST = [
  objectsDeleted,
  cleanupSkipped,
  servedVersionDropped,
  fieldsPruned,
  objectsStuck,
  applyBroken,
  objectsUnmigrated,
  featureRemoved,
  checkIncomplete,
  objectsInvalid,
  minorFieldsPruned,
  defaultChanged,
  fieldsNotStored,
  conversionUnreachable,
  notEvaluated,
  approvalRefused,
  storedVersionRemoved,
  snapshotFailed,
  staleCrd,
];

export type RuleId = (typeof LIST)[number]['id'];

/** In the order in which a message lists their findings. */
export const RULES: readonly Rule<RuleId>[] = LIST;

/** The rules that a policy can set to deny, warn or ignore. */
export const POLICY_RULES = RULES.filter(({ fixed }) => !fixed);

export const RULE = Object.fromEntries(RULES.map((rule) => [rule.id, rule])) as Record<RuleId, Rule<RuleId>>;

export const DEFAULT_ACTIONS = Object.fromEntries(RULES.map((rule) => [rule.id, rule.default])) as Record<
  RuleId,
  Action
>;
