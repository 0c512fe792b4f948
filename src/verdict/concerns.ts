import { namesNeverAccepted } from '../kube/crd.ts';
import type { Change } from '../kube/types.ts';
import { RULES } from '../rules/all.ts';
import type { Concern, RuleId } from '../rules/rule.ts';

/** A concern, with the rule that raised it. */
export type Raised<C extends Concern = Concern> = C & { rule: RuleId };

export function raiseConcerns(change: Change, ignored: readonly RuleId[] = []): Raised[] {
  // It has had no client, and the API server deletes no objects with it.
  if (namesNeverAccepted(change.before)) return [];
  return RULES.filter(({ id }) => !ignored.includes(id)).flatMap((rule) =>
    rule.concerns(change).map((concern) => ({ ...concern, rule: rule.id })),
  );
}
