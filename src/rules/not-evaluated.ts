import { failureConcerns } from '../impact/failures.ts';
import { firstOfEach, pathAndReason, plain } from '../impact/harms.ts';
import { planFor } from '../impact/plan.ts';
import type { Concern, Rule } from './rule.ts';

/** Part of the change cannot be judged: a rule that cannot be run, or a version at which objects cannot be read. */
export const notEvaluated: Rule = {
  id: 'not-evaluated',
  concerns(change): Concern[] {
    const risks = firstOfEach(planFor(change).blind, (harm) => `${harm.version} ${pathAndReason(harm)}`).map(plain);
    const blind: Concern[] = risks.length > 0 ? [{ needs: 'count', risks }] : [];
    return [...blind, ...failureConcerns(change, 'unknown')];
  },
};
