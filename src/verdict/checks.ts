import { type Check, type ContentCheck, stakesOf } from '../impact/check.ts';
import { plan } from '../impact/plan.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import type { Change } from '../kube/types.ts';
import { RULES, type RuleId } from '../rules/all.ts';
import { PLACE_LIMIT, TooManyPlaces, withPlaceLimit } from '../schema/place-limit.ts';

/** The thread that answers reviews plans no more places than this, and leaves a larger change to the scan thread. */
export const QUICK_PLAN = 10_000;

/** Everything that has to be checked about a change. A check that could find only ignored rules is left out. */
export function checksFor(change: Change, ignored: readonly RuleId[] = [], places = PLACE_LIMIT): Check<RuleId>[] {
  // Such a CRD has had no client, and holds no objects.
  if (namesNeverAccepted(change.before)) return [];
  const checks = new Set([
    ...within(places, () => (change.type === 'update' ? plan(change) : [])),
    ...RULES.flatMap((rule) => within(places, () => rule.checks?.(change) ?? [])),
  ]);
  return [...checks].filter((check) => stakesOf(check).some(({ rule }) => !ignored.includes(rule)));
}

function within(places: number, makeChecks: () => Check<RuleId>[]): Check<RuleId>[] {
  try {
    return withPlaceLimit(places, makeChecks);
  } catch (error) {
    if (error instanceof TooManyPlaces) return [TOO_LARGE];
    throw error;
  }
}

/**
 * Stands in for a diff that was given up. After a quick plan it calls for a scan, which plans the change again in full.
 * After a full plan its scan fails at the first object, so a CRD without objects passes.
 */
const TOO_LARGE: ContentCheck<RuleId> = {
  needs: 'content',
  risks: [{ rule: 'check-incomplete', reason: new TooManyPlaces().message }],
  mayAlsoFind: (['fields-pruned', 'objects-stuck', 'objects-invalid', 'apply-broken', 'default-changed'] as const).map(
    (rule) => ({ rule }),
  ),
  prepare: () => Promise.reject(new TooManyPlaces()),
  // If the change is admitted all the same, every object is saved.
  inspectLosses: () => [{ rule: 'fields-pruned' }],
};
