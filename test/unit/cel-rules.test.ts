import { describe, expect, test } from 'vitest';
import { compileRule, objectBudget } from '../../src/cel/rule.ts';
import { CEL_GROUPS } from '../support/cel-cases.ts';

const OUTCOMES = { true: { result: 'pass' }, false: { result: 'fail' }, error: { result: 'fail', error: true } };

describe.each(CEL_GROUPS)('$name', ({ schema, value, old, isRoot = false, cases }) => {
  test.each(cases.map((rule) => [rule.rule, rule.expected, rule]))('%s gives %s', (_, expected, rule) => {
    expect(compileRule(rule, schema, isRoot).evaluate(value, old, objectBudget())).toEqual(OUTCOMES[expected]);
  });
});
