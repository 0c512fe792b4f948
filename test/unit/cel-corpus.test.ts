import { expect, test } from 'vitest';
import { compileRule, objectBudget } from '../../src/cel/rule.ts';
import { CORPUS, caseNames, loadCase } from '../support/corpus.ts';

const SCALARS = { string: 'a', integer: 1, number: 1.5, boolean: true };
const FORMATTED = { 'date-time': '2024-01-01T00:00:00Z', duration: '1s', byte: 'aGk=' };

/** A value with every field set, so that rules get past their `has()` guards. */
function sample(schema) {
  if (schema.enum) return schema.enum[0];
  if (schema.type === 'array') return [sample(schema.items)];
  if (schema.type !== 'object') return FORMATTED[schema.format] ?? SCALARS[schema.type] ?? 1;
  const fields = schema.additionalProperties?.type ? { key: schema.additionalProperties } : schema.properties;
  return Object.fromEntries(Object.entries(fields ?? {}).map(([name, field]) => [name, sample(field)]));
}

function* nodesOf(schema) {
  if (typeof schema !== 'object') return;
  yield schema;
  for (const child of [...Object.values(schema.properties ?? {}), schema.items, schema.additionalProperties]) {
    yield* nodesOf(child);
  }
}

test.skipIf(!CORPUS)("no rule in the corpus's CRDs is unknown", () => {
  const roots = caseNames()
    .map(loadCase)
    .flatMap(({ before, after }) => [...before.spec.versions, ...after.spec.versions])
    .map((version) => version.schema?.openAPIV3Schema);
  const outcomes = roots.flatMap((root) =>
    [...nodesOf(root)].flatMap((node) =>
      (node['x-kubernetes-validations'] ?? []).map((rule) => ({
        rule: rule.rule,
        ...compileRule(rule, node, node === root).evaluate(sample(node), sample(node), objectBudget()),
      })),
    ),
  );
  expect(new Set(outcomes.map(({ rule }) => rule)).size).toBeGreaterThan(50);
  expect(outcomes.filter(({ result }) => result === 'unknown')).toEqual([]);
});
