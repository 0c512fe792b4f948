import { type Check, stakesOf } from '../impact/check.ts';
import { plan } from '../impact/plan.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import type { Change } from '../kube/types.ts';
import { RULES, type RuleId } from '../rules/all.ts';

/** Everything that has to be checked about a change. A check that could find only ignored rules is left out. */
export function checksFor(change: Change, ignored: readonly RuleId[] = []): Check<RuleId>[] {
  // Such a CRD has had no client, and holds no objects.
  if (namesNeverAccepted(change.before)) return [];
  const checks: Check<RuleId>[] = [
    ...(change.type === 'update' ? plan(change) : []),
    ...RULES.flatMap((rule) => rule.checks?.(change) ?? []),
  ];
  return checks.filter((check) => stakesOf(check).some(({ rule }) => !ignored.includes(rule)));
}
