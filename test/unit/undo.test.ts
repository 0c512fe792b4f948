import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { lostLocations, narrowingOf } from '../../src/recovery/updates/lost-values.ts';
import { mergeValues } from '../../src/recovery/updates/merge-values.ts';
import { oldSpec, widenedSpec } from '../../src/recovery/updates/old-spec.ts';
import { prune } from '../../src/schema/prune.ts';
import { schemaAt } from '../../src/schema/structure.ts';
import { FREE_FORM, object, version, widgets } from '../support/crds.ts';

const TEXT = { type: 'string' };
const crdOf = (spec) => widgets([version('v1', spec)], { group: 'example.com' });
const listOf = (fields) => object({ list: { type: 'array', items: object(fields) } });

function merged(before, after, saved, live) {
  const lost = lostLocations({ spec: saved }, narrowingOf(crdOf(before), crdOf(after), 'v1'));
  const { object, overtaken, unplaced } = mergeValues(
    { spec: saved },
    { spec: live },
    lost,
    schemaAt(crdOf(before), 'v1'),
  );
  const paths = (locations) => locations.map((location) => location.join('.'));
  return { spec: object.spec, overtaken: paths(overtaken), ...(unplaced.length > 0 && { unplaced: paths(unplaced) }) };
}

describe('a lost value in a list', () => {
  const [before, after] = [listOf({ host: TEXT, port: TEXT, x: TEXT }), listOf({ host: TEXT, port: TEXT })];
  const [a, b, c] = ['a', 'b', 'c'].map((host) => ({ host, port: `p${host}` }));
  const [ax, bx] = [a, b].map((item) => ({ ...item, x: item.host }));
  const edited = { ...b, port: 'other' };

  test.for([
    ['follows its item when the list is reordered', [ax, bx], [b, c, a], [bx, c, ax], []],
    ['returns to an item that was edited in place', [ax, bx], [a, edited], [ax, { ...edited, x: 'b' }], []],
    ['is not given to an item that replaced its own', [ax, bx], [a, c], [ax, c], [], ['spec.list.1.x']],
    ['goes with an item that was removed', [ax, bx], [b], [bx], ['spec.list.0.x']],
    ['goes by position among twins', [ax, { ...a, x: '2' }], [a, a, c], [ax, { ...a, x: '2' }, c], []],
    ['is left out if a twin was removed', [ax, { ...a, x: '2' }], [a], [a], [], ['spec.list.0.x', 'spec.list.1.x']],
  ])('%s', ([, saved, live, list, overtaken, unplaced]) => {
    expect(merged(before, after, { list: saved }, { list: live })).toEqual({ spec: { list }, overtaken, unplaced });
  });

  test('is not given to a neighbour when both were edited and swapped', () => {
    const fields = { host: TEXT, port: TEXT, scheme: TEXT };
    const saved = [ax, bx].map((item) => ({ ...item, scheme: 'https' }));
    const list = [b, a].map((item) => ({ ...item, port: 'other', scheme: 'https' }));
    expect(merged(listOf({ ...fields, x: TEXT }), listOf(fields), { list: saved }, { list })).toEqual({
      spec: { list },
      overtaken: [],
      unplaced: ['spec.list.0.x', 'spec.list.1.x'],
    });
  });

  test('follows an item that was moved, and edited further down', () => {
    const fields = { host: TEXT, port: TEXT, tags: { type: 'array', items: TEXT } };
    const tagged = (tag, ...items) => ({ list: items.map((item) => ({ ...item, tags: [tag] })) });
    const { spec } = merged(listOf({ ...fields, x: TEXT }), listOf(fields), tagged('old', ax, bx), tagged('new', b, a));
    expect(spec).toEqual(tagged('new', bx, ax));
  });
});

test('a value that was removed or set on purpose is left as it is', () => {
  const [before, after] = [object({ a: TEXT, b: TEXT, c: TEXT }), object({ a: TEXT })];
  expect(merged(before, after, { a: 'a', b: 'b', c: 'c' }, { b: 'new' })).toEqual({
    spec: { b: 'new', c: 'c' },
    overtaken: ['spec.b'],
  });
});

describe('for any two schemas', () => {
  const key = fc.constantFrom('a', 'b', 'name');
  const { schema } = fc.letrec((tie) => ({
    schema: fc.oneof(
      { maxDepth: 3 },
      fc.constantFrom(TEXT, { ...TEXT, nullable: true }, FREE_FORM),
      fc.dictionary(key, tie('schema'), { minKeys: 1 }).map((properties) => object({ ...properties })),
      fc.dictionary(key, tie('schema'), { minKeys: 1 }).map((properties) => object({ ...properties }, FREE_FORM)),
      tie('schema').map((items) => ({ type: 'array', items })),
      tie('schema').map((additionalProperties) => ({ type: 'object', additionalProperties })),
    ),
  }));
  const valueIn = (node) => {
    if (node.type === 'string') return node.nullable ? fc.constantFrom('x', null) : fc.constantFrom('x', 'y');
    if (node.items) return fc.array(valueIn(node.items), { maxLength: 3 });
    if (node.additionalProperties) return fc.dictionary(key, valueIn(node.additionalProperties));
    const free = fc.constantFrom('z', { a: { b: 'z' } }, [{ a: 'z' }]);
    const others = node['x-kubernetes-preserve-unknown-fields'] ? { a: free, b: free } : {};
    const fields = Object.entries(node.properties ?? {}).map(([name, field]) => [name, valueIn(field)]);
    return fc.record({ ...others, ...Object.fromEntries(fields) }, { requiredKeys: [] });
  };
  const withValue = schema.chain((node) => valueIn(node).map((spec) => [crdOf(node), structuredClone({ spec })]));
  const holds = (check) => fc.assert(fc.property(withValue, withValue, check), { seed: 16, numRuns: 500 });

  test('an object that was only pruned comes back whole', () => {
    holds(([before, saved], [after]) => {
      const live = prune(saved, schemaAt(after, 'v1')).object;
      const lost = lostLocations(saved, narrowingOf(before, after, 'v1'));
      expect(mergeValues(saved, live, lost, schemaAt(before, 'v1')).object).toEqual(saved);
    });
  });

  test('the widened schema keeps what either kept', () => {
    holds(([before, old], [after, since]) => {
      const wide = { ...after, spec: widenedSpec(oldSpec(before, after), after) };
      for (const value of [old, since]) expect(prune(value, schemaAt(wide, 'v1')).losses).toEqual([]);
    });
  });
});
