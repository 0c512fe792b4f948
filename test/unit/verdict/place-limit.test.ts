import { expect, test } from 'vitest';
import { diffShapes } from '../../../src/schema/shape-diff.ts';
import { evaluate } from '../../../src/verdict/evaluate.ts';
import { FREE_FORM, object, objectOf, version } from '../../support/crds.ts';
import { asCrd, crdOf, INTEGER, rules, STRING, summary, UNSTORED } from '../../support/judge.ts';

const PAST = 'its schemas differ in more than the limit of 100,000 places';

const names = (count) => Array.from({ length: count }, (_, i) => `f${i}`);
const fields = (count, schema, rest) => object(Object.fromEntries(names(count).map((name) => [name, schema])), rest);
const below = (path, leaf) => path.reduceRight((inner, name) => object({ [name]: inner }), leaf);
const retyped = (count, path = []) => [below(path, fields(count, STRING)), below(path, fields(count, INTEGER))];
const withOthers = (stored, other) =>
  crdOf([version('v1', stored), ...names(199).map((name) => version(name, other, UNSTORED))]);

function reportOn([before, after], specs, options = {}) {
  const change = { type: 'update', before: asCrd(before), after: asCrd(after) };
  const source = {
    async *pages() {
      yield { objects: specs.map((spec, i) => objectOf(change.before, `w${i}`, { spec })) };
    },
  };
  return evaluate(change, source, options);
}

test.each(
  Object.entries({
    'very many fields': () => retyped(49_000),
    'many fields far down': () => retyped(3000, Array(250).fill('a')),
    'a few fields below a very long name': () => retyped(200, ['a'.repeat(100_000)]),
    'rules below a very long name': () =>
      [{}, rules(...names(200).map((name) => `self != '${name}'`))].map((rest) =>
        below(['a'.repeat(100_000)], { ...STRING, ...rest }),
      ),
    'very many rules': () => [STRING, { ...STRING, ...rules(...names(20_000).map((name) => `self != '${name}'`)) }],
    'very many required fields': () => [fields(1, STRING), fields(1, STRING, { required: names(50_000) })],
    'many versions that lack many fields': () => [fields(1000, STRING), withOthers(fields(1000, STRING), object({}))],
    'many versions that keep very many fields': () => {
      const stored = fields(20_000, STRING);
      return [withOthers(stored, { ...FREE_FORM, maxProperties: 9 }), withOthers(stored, FREE_FORM)];
    },
  }),
)('a change of %s is past the limit, which matters only if there are objects', async (_, make) => {
  const change = make();
  const { gap } = await reportOn(change, [{}]);
  expect(gap).toMatchObject({ cause: PAST, retry: false });
  expect(gap.open).toContainEqual({ rule: 'fields-pruned' });
  expect((await reportOn(change, [])).gap).toBeUndefined();
});

test('with no objects to consult, a change past the limit is no pass', async () => {
  const { findings } = await reportOn(retyped(200, ['a'.repeat(100_000)]), [], { strict: true });
  expect(findings.map(summary)).toEqual([`[check-incomplete] ${PAST}`]);
});

test('a free-form object can be given a schema of 10,000 fields, as Argo has', async () => {
  const path = ['templates', 'container', 'volumes', 'projected', 'sources', 'downwardAPI'];
  const typed = below(path, fields(100, fields(100, STRING)));
  const value = path.reduceRight((inner, name) => ({ [name]: inner }), { f1: { f2: 'kept', other: 'lost' } });
  const { findings, gap } = await reportOn([FREE_FORM, typed], [value]);
  expect(gap).toBeUndefined();
  expect(findings.map(summary)).toEqual([`[fields-pruned] spec.${path.join('.')}.f1.other`]);
});

test('a diff for any other purpose has no limit, even after one has reached it', async () => {
  const long = ['a'.repeat(100_000)];
  expect((await reportOn(retyped(200, long), [{}])).gap.cause).toBe(PAST);
  expect(diffShapes(below(long, fields(200, STRING)), below(long, object({}))).lost).toHaveLength(200);
});
