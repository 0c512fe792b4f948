import { jsonEqual } from '../kube/json.ts';
import type { ValidationRule } from '../kube/types.ts';
import { checkNode } from './check-node.ts';
import { type RuleCheck, ruleCheck } from './check-rules.ts';
import { childPlace, locationOf, type Place, stepsOf } from './place.ts';
import { ANY, rulesOf } from './structure.ts';
import { type Delta, hasRule } from './validation-diff.ts';
import type { Violation } from './violation.ts';

/** Finds how an object fails after a change and did not fail before it. */
export type Validator = (before: Place, after: Place, delta: Delta | undefined) => Violation[];

interface ValidationWalk {
  violations: Violation[];
  rules?: { before: RuleCheck; after: RuleCheck };
}

/** Without `withRules`, CEL is not loaded and no rule runs. */
export async function loadValidator({ withRules }: { withRules: boolean }): Promise<Validator> {
  const cel = withRules ? await import('../cel/rule.ts') : undefined;
  return (before, after, delta) => {
    const walk: ValidationWalk = { violations: [], rules: cel && { before: ruleCheck(cel), after: ruleCheck(cel) } };
    visit(before, after, delta, walk);
    return walk.violations;
  };
}

/** Goes only where the schema or the value differs. */
function visit(before: Place | undefined, after: Place, delta: Delta | undefined, walk: ValidationWalk): void {
  const whole = delta?.everything || isAltered(before, after);
  if (after.schema === ANY || (!whole && !delta)) return;
  blameNode(before, after, whole ? undefined : delta, walk);
  for (const step of stepsOf(after)) {
    const inner = deltaAt(delta, step);
    const child = (whole || inner) && childPlace(after, step);
    if (child) visit(before && childPlace(before, step), child, inner, walk);
  }
}

function blameNode(before: Place | undefined, after: Place, only: Delta | undefined, walk: ValidationWalk): void {
  const ofKeywords = !only || only.keywords ? newKeywordViolations(before, after) : [];
  const mistyped = ofKeywords.filter(({ wrongType }) => wrongType);
  const rules = mistyped.some(({ effect }) => effect === 'stuck') ? [] : (only?.rules ?? rulesOf(after.schema));
  const ofRules = rules.flatMap((rule) => newRuleViolations(before, after, rule, walk));
  // Whatever else a value of the wrong type fails would only be noise, unless it is worse.
  const found =
    mistyped.length > 0
      ? [...mistyped, ...ofRules.filter(({ effect }) => effect !== 'ratcheted')]
      : [...ofKeywords, ...ofRules];
  for (const violation of found) {
    walk.violations.push({ ...violation, location: [...locationOf(after), ...violation.location] });
  }
}

function isAltered(before: Place | undefined, after: Place): boolean {
  if (!before || !jsonEqual(before.value, after.value)) return true;
  return (before.old !== before.value || after.old !== after.value) && !jsonEqual(before.old, after.old);
}

function deltaAt(delta: Delta | undefined, step: string | number): Delta | undefined {
  return delta?.everything ? delta : (delta?.fields?.get(`${step}`) ?? delta?.each);
}

function newKeywordViolations(before: Place | undefined, after: Place): Violation[] {
  const violations = checkNode(after);
  const known = before && violations.length > 0 ? checkNode(before) : [];
  const isAlike = (a: Violation, b: Violation): boolean =>
    (a.wrongType && b.wrongType) || (a.reason === b.reason && jsonEqual(a.location, b.location));
  return violations.filter((violation) => !known.some((old) => isAlike(old, violation) && isAsBad(old, violation)));
}

function newRuleViolations(
  before: Place | undefined,
  after: Place,
  rule: ValidationRule,
  { rules }: ValidationWalk,
): Violation[] {
  const violation = rules?.after(after, rule);
  if (!violation) return [];
  if (!before || violation.effect === 'unknown') return [violation];
  // A rule that takes the place of one that the value already failed is taken for a rewording of it.
  const isForerunner = (old: ValidationRule): boolean =>
    hasRule(before.schema, rule) ? old.rule === rule.rule : !hasRule(after.schema, old);
  const known = rulesOf(before.schema)
    .filter(isForerunner)
    .flatMap((old) => rules?.before(before, old) ?? []);
  return known.some((old) => isAsBad(old, violation)) ? [] : [violation];
}

function isAsBad(old: Violation, violation: Violation): boolean {
  if (violation.breaksApply) return old.breaksApply === true;
  const refusesCreate = ({ effect }: Violation): boolean => effect === 'ratcheted' || effect === 'create-only';
  return old.effect === 'stuck' || old.effect === violation.effect || (refusesCreate(old) && refusesCreate(violation));
}
