import { expect, test } from 'vitest';
import { withEnforcedFormats } from '../../src/schema/enforced-formats.ts';
import { nodesOf } from '../../src/schema/structure.ts';
import { object } from '../support/crds.ts';
import { asCrd, INTEGER, list, mapOf, STRING } from '../support/judge.ts';

const INT32 = { ...INTEGER, format: 'int32' };
const marked = (crd) => withEnforcedFormats(crd, 36);

test.for([
  ['a field', (node) => object({ a: node, b: STRING })],
  ['a field named __proto__', (node) => object({ ['__proto__']: node })],
  ['items', list],
  ['the values of a map', mapOf],
  ['allOf', (node) => ({ allOf: [STRING, node] })],
  ['anyOf', (node) => ({ anyOf: [STRING, node] })],
  ['oneOf', (node) => ({ oneOf: [STRING, node] })],
  ['not', (node) => ({ not: node })],
])('a format in %s is marked in a copy, and nothing else changes', ([, around]) => {
  const crd = asCrd(object({ outer: around(INT32) }));
  const text = JSON.stringify(crd);
  expect(JSON.stringify(marked(crd))).toBe(text.replace('"int32"', '"int32","enforcedFormat":"int32"'));
  expect(JSON.stringify(crd)).toBe(text);
});

test('what has no such format is not copied, since a schema may take most of the heap', () => {
  const plain = object({ a: STRING });
  expect(nodesOf(marked(asCrd(object({ plain, size: INT32 }))).spec.versions)).toContain(plain);
});

test('a schema of any depth is marked', () => {
  const deep = Array.from({ length: 20_000 }).reduce((a) => object({ a }), INT32);
  expect(nodesOf(marked(asCrd(deep)).spec.versions).filter((node) => node.enforcedFormat)).toHaveLength(1);
});
