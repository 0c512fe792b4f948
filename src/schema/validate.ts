import { jsonEqual } from '../kube/json.ts';
import type { ValidationRule } from '../kube/types.ts';
import { checkNode, type Outcome, type Problem } from './check-node.ts';
import { type RuleCheck, ruleCheck } from './check-rules.ts';
import type { Location } from './path.ts';
import { childPlace, locationOf, type Place, stepsOf } from './place.ts';
import { ANY, rulesOf } from './structure.ts';
import { type Delta, hasRule } from './validation-diff.ts';

export interface Failure {
  location: Location;
  reason: string;
  outcome: Outcome;
}

/** Finds how an object fails after a change and did not fail before it. */
export type Validator = (before: Place, after: Place, delta: Delta | undefined) => Failure[];

interface Walk {
  failures: Failure[];
  rules?: { before: RuleCheck; after: RuleCheck };
}

/** Without `withRules`, CEL is not loaded and no rule runs. */
export async function loadValidator(withRules: boolean): Promise<Validator> {
  const cel = withRules ? await import('../cel/rule.ts') : undefined;
  return (before, after, delta) => {
    const walk: Walk = { failures: [], rules: cel && { before: ruleCheck(cel), after: ruleCheck(cel) } };
    visit(before, after, delta, walk);
    return walk.failures;
  };
}

/** Goes only where the schema or the value differs. */
function visit(before: Place | undefined, after: Place, delta: Delta | undefined, walk: Walk): void {
  const whole = delta?.everything || isAltered(before, after);
  if (after.schema === ANY || (!whole && !delta)) return;
  blameNode(before, after, whole ? undefined : delta, walk);
  for (const step of stepsOf(after)) {
    const inner = deltaAt(delta, step);
    const child = (whole || inner) && childPlace(after, step);
    if (child) visit(before && childPlace(before, step), child, inner, walk);
  }
}

function blameNode(before: Place | undefined, after: Place, only: Delta | undefined, walk: Walk): void {
  const problems = !only || only.keywords ? newKeywordProblems(before, after) : [];
  const mistyped = problems.find(({ wrongType }) => wrongType);
  // Whatever else a value of the wrong type fails would only be noise.
  const found = mistyped
    ? [mistyped]
    : problems.concat(
        (only?.rules ?? rulesOf(after.schema)).flatMap((rule) => newRuleProblems(before, after, rule, walk)),
      );
  for (const { outcome, reason, below = [] } of found)
    walk.failures.push({ location: [...locationOf(after), ...below], reason, outcome });
}

function isAltered(before: Place | undefined, after: Place): boolean {
  if (!before || !jsonEqual(before.value, after.value)) return true;
  return (before.old !== before.value || after.old !== after.value) && !jsonEqual(before.old, after.old);
}

function deltaAt(delta: Delta | undefined, step: string | number): Delta | undefined {
  return delta?.everything ? delta : (delta?.fields.get(`${step}`) ?? delta?.each);
}

function newKeywordProblems(before: Place | undefined, after: Place): Problem[] {
  const problems = checkNode(after);
  const known = before && problems.length > 0 ? checkNode(before) : [];
  const isAlike = (a: Problem, b: Problem): boolean =>
    (a.wrongType && b.wrongType) || (a.reason === b.reason && jsonEqual(a.below, b.below));
  return problems.filter((problem) => !known.some((old) => isAlike(old, problem) && isAsBad(old, problem)));
}

function newRuleProblems(before: Place | undefined, after: Place, rule: ValidationRule, { rules }: Walk): Problem[] {
  const problem = rules?.after(after, rule);
  if (!problem) return [];
  if (!before || problem.outcome === 'unknown') return [problem];
  // A rule that takes the place of one that the value already failed is taken for a rewording of it.
  const isForerunner = (old: ValidationRule): boolean =>
    hasRule(before.schema, rule) ? old.rule === rule.rule : !hasRule(after.schema, old);
  const known = rulesOf(before.schema)
    .filter(isForerunner)
    .flatMap((old) => rules?.before(before, old) ?? []);
  return known.some((old) => isAsBad(old, problem)) ? [] : [problem];
}

function isAsBad(old: Problem, problem: Problem): boolean {
  return old.outcome === 'stuck' || old.outcome === problem.outcome;
}
