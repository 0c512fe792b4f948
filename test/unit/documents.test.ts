import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { isCrd, toCrd } from '../../src/kube/documents/crd.ts';
import { parseExact, stringifyExact } from '../../src/kube/documents/exact-json.ts';
import { LIMITS } from '../../src/kube/documents/limits.ts';
import { parseDocuments, parseValue } from '../../src/kube/documents/parse.ts';
import { positionsIn } from '../../src/kube/documents/positions.ts';
import { object, version, widgets } from '../support/crds.ts';

const parse = (text, options) => parseDocuments(text, 'in.yaml', options);
const located = (text) => parse(text).map(({ line, object: { kind } }) => `${line} ${kind}`);
const crdOf = (value, unknown) => toCrd(parse(stringify(value))[0], unknown);

describe('parseDocuments', () => {
  test.each([
    ['comments and empty documents', '# a\n---\n\n# b\nkind: A\n--- # c\n---\nkind: B\n...\n', ['5 A', '8 B']],
    ['CRLF', 'kind: A\r\n---\r\n\r\nkind: B\r\n', ['1 A', '4 B']],
    ['a separator inside a block', 'kind: A\ntext: |\n  ---\n  kind: B\n', ['1 A']],
    ['nested Lists', 'kind: List\nitems:\n- kind: A\n- kind: List\n  items: [{kind: B}]\n', ['1 A', '1 B']],
    ['a typed list', '{"apiVersion":"v1","kind":"AList","items":[{"metadata":{}}]}', ['1 A']],
    ['a kind that only ends in List', 'kind: AllowList\nspec: {}\n', ['1 AllowList']],
    ['a JSON stream', '{"kind":"A","a":"}\\""}\n\n{\n\t"kind":"B"}{"kind":"C"}', ['1 A', '3 B', '4 C']],
    ['a JSON array', '[{"kind":"A"},{"kind":"B"}]', ['1 A', '1 B']],
    ['YAML that starts with a brace', '{kind: A}\n---\n{"kind": "B"}', ['1 A', '3 B']],
    ['under-indented brackets and quotes', "kind: A\na:\n  b: [\n    1\n  ]\n  c: 'x\n\n'\n", ['1 A']],
    [
      'joined files that each have a BOM',
      '\ufeff---\nkind: A\n\ufeff---\nkind: B\n---\n\ufeffkind: C',
      ['2 A', '4 B', '6 C'],
    ],
    ['files of other tools', 'replicas: 2\n---\njust text\n', []],
  ])('reads %s', (_, text, expected) => {
    expect(located(text)).toEqual(expected);
  });

  test('keeps an integer beyond 2^53 when asked to', () => {
    for (const text of ['kind: A\nbig: 9007199254740993', '{"kind":"A","big":9007199254740993}']) {
      expect(parse(text, { exact: true })[0].object.big).toBe(9007199254740993n);
      expect(parse(text)[0].object.big).toBe(9007199254740992);
    }
  });

  const levels = Array.from({ length: 12 }, (_, i) => `a${i + 1}: &a${i + 1} [${Array(9).fill(`*a${i}`)}]`);
  test.each([
    ['a syntax error', 'kind: A\n---\nkind: B\n  secret: [\n', /^in.yaml:4: not valid YAML or JSON: [\w ]+$/],
    ...['*hunter2', '!a!hunter2', '!hunter2%zz', '!hunter2{'].map((secret) => [
      `the bare value ${secret}, without quoting it`,
      `kind: A\npassword: ${secret}\n`,
      /^in.yaml:\d: not valid YAML or JSON: an unknown alias or tag; quote a text that starts with \* or !$/,
    ]),
    ['JSON that is cut short', '{"kind":"A",\n"b":[1', /^in.yaml:\d: not valid YAML or JSON/],
    ['a template action', 'kind: A\n{{- if .Values.x }}\nb: 1\n', /^in.yaml:2: .*unrendered Helm template/],
    ['a template value', 'kind: A\n\nname: {{ .Values.x }}\n', /^in.yaml:3: .*unrendered Helm template/],
    ['infinity', 'kind: A\nb: .inf', /JSON has no .inf/],
    ['an alias bomb', ['a0: &a0 [x]', ...levels].join('\n'), /aliases expand past the limit/],
    ['a long string with many aliases', `a: &a ${'x'.repeat(1e5)}\nb: [${Array(1e3).fill('*a')}]`, /aliases expand/],
    ['an alias of itself', 'a: &a [*a]', /nested deeper than the limit/],
    ['deep YAML', `a: ${'['.repeat(1e5)}`, /nested deeper than the limit/],
    ['deep JSON', '{"a":'.repeat(1e5), /nested deeper than the limit/],
    ['too many YAML documents', '---\n'.repeat(LIMITS.documents + 1), /more than the limit of 200000 documents/],
    ['too many JSON documents', '{}'.repeat(LIMITS.documents + 1), /more than the limit of 200000 documents/],
    ['too much text', ' '.repeat(LIMITS.bytes + 1), /larger than the limit of 64 MiB/],
  ])('refuses %s', (_, text, message) => {
    expect(() => parse(text)).toThrow(message);
  });
});

test.each([
  ['```yaml\nkind: A\n```\n', /:1: .*Markdown code fence/],
  ['apiVersion: v1\nkind:\u00a0A\nspec: {}\n', /:2: .*no-break space/],
  ['{\n  // Ours.\n  "kind": "A"\n}', /:2: .*JSON has none/],
])('names what pasting left in %j', (text, message) => {
  expect(() => parse(text)).toThrow(message);
});

describe('parseValue', () => {
  test('reads one value in the dialect of manifests', () => {
    expect(parseValue('# Ours.\n---\na: yes\nb: 010\n---\n', 'in')).toEqual({ a: true, b: 8 });
    expect(parseValue('# Nothing.', 'in')).toBeUndefined();
    expect(() => parseValue('a: 1\n---\nb: 1', 'in')).toThrow('in:3: there must be only one document');
  });

  test('refuses a key that is written twice when asked to, but not one that overrides a merge', () => {
    expect(parseValue('a: 1\na: 2', 'in')).toEqual({ a: 2 });
    expect(() => parseValue('a: 1\na: 2', 'in', { uniqueKeys: true })).toThrow(/^in:2: .*duplicated mapping key/);
    expect(parseValue('<<: {a: 1}\na: 2', 'in', { uniqueKeys: true })).toEqual({ a: 2 });
  });
});

test.each([
  ['a key', '# a\n---\nkind: A\nspec:\n  list:\n  - x: 1\n    z: 2\n', ['spec', 'list', 0, 'z'], '7:5'],
  ['the parent of a missing key', 'kind: A\nspec:\n  a: {}\n', ['spec', 'a', 'b', 'c'], '3:3'],
  ['the last of two equal keys', 'kind: A\r\na: 1\r\na: 2\r\n', ['a'], '3:1'],
  ['a key behind an alias', 'kind: A\na: &a\n  b: 1\nc: *a\n', ['c', 'b'], '3:3'],
  ['an item of a List', 'kind: List\nitems:\n- kind: A\n- kind: B\n', [], '4:3'],
  ['JSON', '{"kind":"A"}\n{\n\t"kind": "B",\n\t"spec": {"a": 1}}', ['spec', 'a'], '4:11'],
  ['a JSON array', '[{"kind":"A"},\n {"kind":"B"}]', ['kind'], '2:3'],
])('finds the position of %s', (_, text, steps, expected) => {
  const { line, column } = positionsIn(parse(text).at(-1))(steps);
  expect(`${line}:${column}`).toBe(expected);
});

describe('toCrd', () => {
  const crd = widgets();

  test('reports unknown fields, but not properties that have the name of a keyword', () => {
    const unknown = [];
    const schema = object({ type: { type: 'string', readOnly: true }, ['__proto__']: { type: 'string' } });
    const { spec } = crdOf(
      { ...widgets([version('v1', schema)], { validation: {} }), status: 1, conversion: {} },
      (path) => unknown.push(path),
    );
    expect(unknown).toEqual([
      'spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.type.readOnly',
      'spec.validation',
      'conversion',
    ]);
    expect(Object.keys(spec.versions[0].schema.openAPIV3Schema.properties.spec.properties)).toEqual([
      'type',
      '__proto__',
    ]);
  });

  test('lets a description quote a template', () => {
    const quoting = widgets([version('v1', object({}, { description: 'such as {{ .Values.x }}' }))]);
    expect(crdOf(quoting).metadata.name).toBe(quoting.metadata.name);
  });

  test.each([
    [{ ...crd, apiVersion: 'apiextensions.k8s.io/v1beta1' }, /^in.yaml:1: .*change apiVersion to/],
    [{ ...crd, kind: 'CustomResourceDefinitoin' }, /needs apiVersion/],
    [{ ...crd, apiVersion: undefined }, /needs apiVersion/],
    [{ ...crd, metadata: { name: 'a', labels: { app: '{{ .Release.Name }}' } } }, /^in.yaml:6: .*unrendered/],
    [{ ...crd, metadata: { name: 'a', labels: { version: 1.2 } } }, /metadata.labels.version must be text/],
    [{ ...crd, metadata: null }, /has no metadata.name/],
    [{ ...crd, spec: { ...crd.spec, versions: 'v1' } }, /spec.versions must be a list/],
    [widgets([]), /has no spec.versions/],
    [widgets([null]), /has no name for one of spec.versions/],
    [widgets([version('v1', {}, { served: 'true' })]), /spec.versions\[0\].served must be true or false/],
    [widgets([version('v1', {}, { storage: false })]), /has no version with storage: true/],
  ])('names the cause of fault %#', (value, message) => {
    expect(isCrd(parse(stringify(value))[0])).toBe(true);
    expect(() => crdOf(value)).toThrow(message);
  });
});

test('exact JSON comes back as it went in', () => {
  const key = fc.oneof(fc.string(), fc.constantFrom('__proto__', 'toJSON', 'isLosslessNumber', 'constructor'));
  const value = fc.dictionary(key, fc.oneof(fc.jsonValue(), fc.constantFrom(true, '":12345678901234567890,\\')));
  const big = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
  fc.assert(
    fc.property(value, big, (rest, integer) => {
      const text = `{"big":${integer},"rest":${JSON.stringify(rest)}}`;
      expect(stringifyExact(parseExact(text))).toBe(text);
    }),
    { seed: 1, numRuns: 500 },
  );
});

// Node 24's own parser fails this.
test('a key with an escape is read as it is written, whatever was read before', () => {
  const key = fc.string({ unit: fc.constantFrom('\\', '"', '\n', 'n', 'é'), minLength: 1, maxLength: 3 });
  // The parser goes by the keys that came before in the object, so each run needs one of its own.
  let run = 0;
  fc.assert(
    fc.property(fc.array(key, { minLength: 2 }), fc.constantFrom(1, 2n ** 60n), (keys, number) => {
      run++;
      for (const name of keys.map((one) => JSON.stringify(one))) {
        const text = `{"items":[{"run${run}":${number},${name}:${name}}]}`;
        expect(stringifyExact(parseExact(text))).toBe(text);
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});

test('only a long integer becomes a bigint, even beside a string of 16 MB', () => {
  const long = 'a line\n'.repeat(1000).padEnd(16_000_000);
  const numbers = '9007199254740991, -9007199254740993, 0.12345678901234567, 12345678901234567.5, 12345678901234567e1';
  const [text, ...parsed] = parseExact(`[${JSON.stringify(long)}, ${numbers}]`);
  expect(text === long).toBe(true);
  expect(parsed).toEqual([2 ** 53 - 1, -9007199254740993n, ...JSON.parse(`[${numbers}]`).slice(2)]);
  expect(() => parseExact('[12345678901234567, {12345678901234567: 1}]')).toThrow(SyntaxError);
});
