import { describe, expect, test } from 'vitest';
import { stakesOf } from '../../../src/impact/check.ts';
import { FREE_FORM, object, objectOf, version } from '../../support/crds.ts';
import {
  asCrd,
  checksOf,
  crdOf,
  INTEGER,
  judge,
  keyedBy,
  list,
  mapOf,
  open,
  rules,
  STRING,
  summary,
  UNSERVED,
  UNSTORED,
  WEBHOOK,
} from '../../support/judge.ts';

const A = object({ a: STRING });
const AB = object({ a: STRING, b: STRING });
const field = (schema, rest) => object({ a: { ...schema, ...rest } });
const pair = (v2, rest = UNSTORED, options = {}) => crdOf([version('v1', AB), version('v2', v2, rest)], options);
const withBeta = (beta, rest = UNSTORED) => crdOf([version('v1', AB), version('v1beta1', beta, rest)]);
const hook = (url) => ({ conversion: { strategy: 'Webhook', webhook: { clientConfig: { url } } } });
const checks = (before, after) => checksOf(asCrd(before), asCrd(after));
const keyed = { ...AB, required: ['a'] };

test.each([
  ['a description', A, field(STRING, { description: 'new' })],
  ['a new or restored optional field', A, AB],
  [
    'a new field with constraints',
    A,
    object({ a: STRING, b: object({ c: STRING }, { required: ['c'], ...rules('false') }) }),
  ],
  ['a required field with a default', A, object({ a: STRING, b: { ...STRING, default: 'x' } }, { required: ['b'] })],
  ['another default', field(STRING, { default: 'x' }), field(STRING, { default: 'y' })],
  [
    'looser bounds',
    field(INTEGER, { minimum: 1, maximum: 2, exclusiveMaximum: true }),
    field(INTEGER, { minimum: 0, maximum: 2 }),
  ],
  ['a longer enum', field(STRING, { enum: ['x'] }), field(STRING, { enum: ['y', 'x'] })],
  ['a wider type', field(INTEGER), field({ 'x-kubernetes-int-or-string': true, anyOf: [INTEGER, STRING] })],
  ['a format that is not checked', field(INTEGER), field(INTEGER, { format: 'int64' })],
  ['dropped constraints', { ...field(STRING, { pattern: 'x' }), required: ['a'], ...rules('false') }, A],
  ["a rule's message", { ...A, ...rules('true') }, { ...A, ...rules({ rule: 'true', message: 'new' }) }],
  ['a struct that becomes a map', AB, mapOf(STRING)],
  ['an object that becomes free-form', A, open({ a: STRING })],
  ['an atomic map that becomes granular', { ...A, 'x-kubernetes-map-type': 'atomic' }, A],
  ['a new version with the same schema', AB, pair(AB)],
  ['a storage version with a wider schema', A, crdOf([version('v1', A, UNSTORED), version('v2', AB)])],
  ['a version that is added back unserved', AB, pair(A, UNSERVED)],
  ['serving again', crdOf([version('v1', A, { served: false })]), A],
  [
    'another address for the conversion webhook',
    pair(A, UNSTORED, hook('https://a')),
    pair(A, UNSTORED, hook('https://b')),
  ],
  ['putting the conversion webhook back', pair(A), pair(A, UNSTORED, WEBHOOK)],
  ['dropping a conversion webhook between equal schemas', pair(AB, UNSTORED, WEBHOOK), pair(AB)],
])('%s needs no objects', (_, before, after) => {
  expect(checks(before, after)).toEqual([]);
});

test.each([
  ['a tighter bound', A, field(STRING, { maxLength: 1 })],
  ['a restored field that is required', A, { ...AB, required: ['b'] }],
  ['a rule that cannot end in an error', AB, { ...keyed, ...rules('has(self.b) || !has(self.a)') }],
  [
    'a field removed from status',
    FREE_FORM,
    crdOf([version('v1', FREE_FORM, { schema: { openAPIV3Schema: object({ spec: FREE_FORM }) } })]),
  ],
  ['serving a narrower version again', withBeta(A, UNSERVED), withBeta(A)],
  ['adding back a version with other types', AB, withBeta(field(INTEGER))],
  ['adding back a version under a conversion webhook', crdOf([version('v1', AB)], WEBHOOK), pair(A, UNSTORED, WEBHOOK)],
])('%s can at most be warned about', (_, before, after) => {
  const raised = checks(before, after)
    .flatMap(stakesOf)
    .filter(({ unproven }) => !unproven)
    .map(({ rule }) => rule);
  expect(raised).not.toEqual([]);
  expect(raised.filter((rule) => rule === 'fields-pruned' || rule === 'objects-stuck')).toEqual([]);
});

test.each([
  ['a removed field', AB, A, ['[fields-pruned] spec.b']],
  ['a bound', A, field(STRING, { maxLength: 1 }), ['[objects-invalid] spec.a fails maxLength']],
  ['a type', A, field(INTEGER), ['[objects-stuck] spec.a holds a string where an integer is expected']],
  [
    'a rule that reads an optional field',
    AB,
    { ...AB, ...rules("self.b == ''") },
    ["[objects-stuck] spec fails the rule self.b == ''"],
  ],
  [
    'a key that items already need',
    field(list(keyed)),
    field(list(keyed, keyedBy('a'))),
    ['[objects-invalid] spec.a holds duplicates'],
  ],
  [
    'a key that items may lack',
    field(list(AB)),
    field(list(keyed, keyedBy('a'))),
    ['[objects-stuck] spec.a[*].a is required', '[objects-invalid] spec.a holds duplicates'],
  ],
  ['closing a free-form object', open({ a: STRING }), A, ['[fields-pruned] spec[*]']],
])('the risks of %s', (_, before, after, expected) => {
  const risks = checks(before, after).flatMap(({ risks }) => risks.map(summary));
  expect(risks).toEqual(expected);
});

test('without a conversion webhook, one reading serves every version', () => {
  const after = crdOf([version('v1', field(INTEGER), UNSTORED), version('v2', field(STRING, { minLength: 1 }))]);
  expect(new Set(checks(pair(AB), after).map(({ readAt }) => readAt))).toEqual(new Set(['v1']));
});

test('with no served version, a removed field still asks for the objects', () => {
  const unserved = (schema) => crdOf([version('v1', schema, { served: false })]);
  expect(checks(unserved(AB), unserved(A))).toContainEqual(
    expect.objectContaining({ needs: 'content', risks: [{ rule: 'fields-pruned', path: 'spec.b' }] }),
  );
});

describe('deep nesting', () => {
  const nest = (depth, leaf, wrap) => Array.from({ length: depth }).reduce(wrap, leaf);
  const schema = (depth, leaf) => asCrd(nest(depth, leaf, (a) => object({ a })));
  const read = (depth, leaf) => () => [objectOf(asCrd(A), 'x', { spec: nest(depth, leaf, (a) => ({ a })) })];

  test('an unchanged schema needs no objects', () => {
    expect(checks(schema(20_000, A), schema(20_000, A))).toEqual([]);
  });

  test('a loss within the limit is found', async () => {
    const findings = await judge(schema(250, AB), schema(250, A), read(250, { b: 'x' }));
    expect(findings.map(summary)).toEqual([`[fields-pruned] spec${'.a'.repeat(250)}.b`]);
  });

  test('past the limit, the check is incomplete only if an object goes that deep', async () => {
    const change = [schema(5000, AB), schema(5000, A)];
    await expect(judge(...change, read(5000, { b: 'x' }))).rejects.toThrow('nested more than 300 levels deep');
    expect(await judge(...change, read(3, {}))).toEqual([]);
  });

  test('free-form data may be of any depth', async () => {
    const findings = await judge(asCrd(open({})), asCrd(open({}, { required: ['b'] })), read(10_000, {}));
    expect(findings.map(summary)).toEqual(['[objects-stuck] spec.b is required']);
  });
});

test('a constraint is one risk, however many of the fields that it looks at are removed', () => {
  const names = Array.from({ length: 20_000 }, (_, index) => `f${index}`);
  const constraints = { required: names, ...rules(...names.slice(0, 1000).map((name) => `has(self.${name})`)) };
  const before = object(Object.fromEntries(names.map((name) => [name, STRING])), constraints);
  const counts = {};
  for (const { rule } of checks(before, object({}, constraints)).flatMap(({ risks }) => risks))
    counts[rule] = (counts[rule] ?? 0) + 1;
  expect(counts).toMatchObject({
    'fields-pruned': 20_000,
    'objects-stuck': 1000,
    'objects-invalid': 20_000,
  });
});
