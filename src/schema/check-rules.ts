import type * as Cel from '../cel/rule.ts';
import { memoize } from '../kube/json.ts';
import type { Schema, ValidationRule } from '../kube/types.ts';
import { effectAt } from './check-node.ts';
import type { Place } from './place.ts';
import { fails, quoteRule } from './reasons.ts';
import type { Violation } from './violation.ts';

/** Runs the rules of one object, within one cost budget. */
export type RuleCheck = (place: Place, rule: ValidationRule) => Violation | undefined;

const compiledAt = memoize((_: Schema) => new Map<ValidationRule, Cel.CompiledRule>());

function compile(cel: typeof Cel, { schema, depth }: Place, rule: ValidationRule): Cel.CompiledRule {
  const known = compiledAt(schema);
  const isResource = depth === 0 || schema['x-kubernetes-embedded-resource'] === true;
  const compiled = known.get(rule) ?? cel.compileRule(rule, schema, isResource);
  known.set(rule, compiled);
  return compiled;
}

export function ruleCheck(cel: typeof Cel): RuleCheck {
  const budget = cel.objectBudget();
  return (place, rule) => {
    const compiled = compile(cel, place, rule);
    for (const trial of trials(place, rule, compiled)) {
      const outcome = compiled.evaluate(place.value, trial.old, budget);
      if (outcome.result === 'pass') continue;
      // `oldSelf.hasValue() || ...` never reads the value, so the API server may not notice that it is malformed.
      const isMoot =
        rule.optionalOldSelf &&
        compile(cel, place, CONVERTS).evaluate(place.value, undefined, budget).result === 'fail';
      return violationOf(isMoot ? MALFORMED : outcome, rule, trial);
    }
    return undefined;
  };
}

/** Passes whenever CEL can take the value for what its schema says. */
const CONVERTS: ValidationRule = { rule: '[self].size() == 1' };
const MALFORMED: Cel.RuleOutcome = { result: 'unknown', reason: 'the value does not fit its type or format' };

function violationOf(outcome: Cel.RuleOutcome, rule: ValidationRule, trial: Trial): Violation {
  if (outcome.result === 'unknown')
    return { location: [], effect: 'unknown', reason: `has ${quoteRule(rule)} (${outcome.reason})` };
  // Ratcheting forgives a rule that is false, but not one that ends in an error.
  return {
    location: [],
    rule: rule.rule,
    effect: outcome.result === 'fail' && outcome.error ? 'stuck' : trial.effect(),
    reason: fails(quoteRule(rule)),
  };
}

interface Trial {
  old?: Place['old'];
  effect(): Violation['effect'];
}

/** A transition rule is never ratcheted. Without an old value, as on a create, it runs only if that is optional. */
function trials(place: Place, { optionalOldSelf }: ValidationRule, { usesOldSelf }: Cel.CompiledRule): Trial[] {
  if (!usesOldSelf) return [{ effect: () => effectAt(place) }];
  const update: Trial = { old: place.old, effect: () => 'stuck' };
  return optionalOldSelf ? [update, { effect: () => 'create-only' }] : [update];
}
