import { describe, expect, test } from 'vitest';
import { FREE_FORM, object, version } from '../../support/crds.ts';
import {
  asCrd,
  checksOf,
  crdOf,
  findingsTable,
  INTEGER,
  keyedBy,
  list,
  open,
  rooted,
  rules,
  STRING,
  UNSTORED,
  writtenAt,
} from '../../support/judge.ts';

const A = object({ a: STRING });
const AB = object({ a: STRING, b: STRING });
const a = { spec: { a: 'x' } };
const stuck = (...harms) => harms.map((harm) => `[objects-stuck] ${harm}`);
const root = (rest, spec = AB) => rooted(object({ spec, extra: STRING }, rest));
const needsB = { required: ['b'] };
const scale = { subresources: { scale: { specReplicasPath: '.spec.n', statusReplicasPath: '.status.n' } } };
const N = object({ spec: object({ n: INTEGER }) });

findingsTable([
  ['a required field at the root', root(), root({ required: ['extra'] }), a, stuck('extra is required')],
  ['a required field at the root that is there', root(), root({ required: ['spec'] }), a, []],
  ['a rule at the root', root(), root(rules('has(self.spec.b)')), a, stuck('fails the rule has(self.spec.b)')],
  [
    'a rule at the root that pruning breaks',
    root(rules('has(self.spec.a)'), open({ a: STRING })),
    root(rules('has(self.spec.a)'), object({})),
    a,
    [...stuck('fails the rule has(self.spec.a)'), '[fields-pruned] spec.a'],
  ],
  [
    'a rule at the root that a default breaks',
    root(rules('!has(self.spec.b)')),
    root(rules('!has(self.spec.b)'), object({ a: STRING, b: { ...STRING, default: 'y' } })),
    a,
    stuck('fails the rule !has(self.spec.b)'),
  ],
  [
    'a rule that ends in an error',
    AB,
    { ...AB, ...rules("self.b != ''") },
    a,
    stuck("spec fails the rule self.b != ''"),
  ],
  [
    'a transition rule',
    A,
    object({ a: { ...STRING, ...rules('self != oldSelf') } }),
    a,
    stuck('spec.a fails the rule self != oldSelf'),
  ],
  [
    'a rule that reads a required field which an old object lacks',
    { ...AB, ...needsB },
    { ...AB, ...needsB, ...rules("self.b != ''") },
    a,
    stuck("spec fails the rule self.b != ''"),
  ],
  [
    'a rule that meets a string which breaks its new format',
    A,
    object({ a: { ...STRING, format: 'date' } }, rules('has(self.a)')),
    a,
    [...stuck('spec fails the rule has(self.a)'), '[objects-invalid] spec.a fails format date'],
  ],
  [
    'a rule that meets a value of the wrong type',
    root({}, object({ a: INTEGER })),
    root(rules('has(self.spec.a)'), object({ a: INTEGER })),
    a,
    stuck('fails the rule has(self.spec.a)'),
  ],
  [
    'a wrong type, without what follows from it',
    A,
    object({ a: { ...INTEGER, enum: [1], ...rules('self > 0') } }),
    a,
    stuck('spec.a holds a string where an integer is expected'),
  ],
  [
    'an invalid object that gains a free-form default',
    { ...AB, ...needsB },
    object({ ...AB.properties, c: { ...FREE_FORM, default: { d: 1 } } }, needsB),
    a,
    stuck('spec.b is required'),
  ],
  ['an immutable field', A, object({ a: { ...STRING, ...rules('self == oldSelf') } }), a, []],
  ['another type', A, object({ a: INTEGER }), a, stuck('spec.a holds a string where an integer is expected')],
  [
    'a fraction, which server-side apply takes for any number',
    object({ a: { type: 'number' } }),
    object({ a: INTEGER }),
    { spec: { a: 1.5 } },
    ['[objects-invalid] spec.a holds a number where an integer is expected'],
  ],
  [
    'a type declared under a free-form parent',
    FREE_FORM,
    open({ a: { 'x-kubernetes-int-or-string': true } }),
    { spec: { a: true } },
    ['[objects-invalid] spec.a holds a boolean where an integer or a string is expected'],
  ],
  [
    'a null item',
    object({ l: list({ ...STRING, nullable: true }) }),
    object({ l: list(STRING) }),
    { spec: { l: [null] } },
    ['[objects-invalid] spec.l[*] holds null where a string is expected'],
  ],
  [
    'a rule that ends in an error, though its text looks harmless',
    object({ regex: STRING }),
    object({ regex: { ...STRING, ...rules("''.matches(self) || !''.matches(self)") } }),
    { spec: { regex: '(' } },
    stuck("spec.regex fails the rule ''.matches(self) || !''.matches(self)"),
  ],
  [
    'duplicates that only the default of a write brings',
    crdOf([version('v1', object({ l: list(STRING) })), version('v2', object({ l: list(STRING) }), UNSTORED)]),
    crdOf([
      version('v1', object({ l: list(STRING) })),
      version('v2', object({ l: list(STRING, { 'x-kubernetes-list-type': 'set', default: ['a', 'a'] }) }), UNSTORED),
    ]),
    { spec: {}, metadata: writtenAt('v2') },
    stuck('spec.l at v2 holds duplicates'),
  ],
  ['a type that is put back', object({ a: INTEGER }), A, a, []],
  [
    'a list keyed by a field that items lack',
    object({ l: list(AB) }),
    object({ l: list({ ...AB, ...needsB }, keyedBy('b')) }),
    { spec: { l: [a.spec] } },
    stuck('spec.l[*].b is required'),
  ],
  [
    'a required field beside undeclared data',
    open({ b: STRING }),
    open({ b: STRING }, needsB),
    a,
    stuck('spec.b is required'),
  ],
  [
    'an invalid object whose field is no longer declared',
    open({ a: STRING, b: STRING }, needsB),
    open({ b: STRING }, needsB),
    a,
    stuck('spec.b is required'),
  ],
  [
    'a combinator beside undeclared data, although its field is unchanged',
    open({ a: STRING }),
    open({ a: STRING }, { allOf: [{ properties: { a: { minLength: 2 } } }] }),
    { spec: { a: 'x', c: 1 } },
    stuck('spec fails allOf'),
  ],
  [
    'a oneOf at the root that one branch matches',
    root(),
    root({ oneOf: [{ properties: { spec: needsB } }, { required: ['spec'] }] }),
    a,
    [],
  ],
  [
    'a newly embedded resource',
    FREE_FORM,
    { ...FREE_FORM, 'x-kubernetes-embedded-resource': true },
    { spec: { apiVersion: 'v1', metadata: { labels: { 'a b': 'c' } } } },
    stuck(
      'spec.kind is not valid for an embedded resource',
      'spec.metadata.labels is not valid for an embedded resource',
    ),
  ],
  [
    'a scale subresource',
    rooted(N),
    rooted(N, scale),
    { spec: { n: -1 } },
    stuck('spec.n is not a replica count, which the scale subresource needs'),
  ],
  ['a scale subresource that fits', rooted(N), rooted(N, scale), { spec: { n: 2 } }, []],
  [
    'an object that was stuck in the same way',
    root({ required: ['extra'] }),
    root({ required: ['extra', 'spec'] }),
    a,
    [],
  ],
  [
    'a reworded rule that the object already failed',
    root(rules('has(self.extra)')),
    root(rules('has(self.extra) == true')),
    a,
    [],
  ],
  [
    'a new storage version',
    A,
    crdOf([version('v1', A, UNSTORED), version('v2', object({ a: INTEGER }))]),
    a,
    stuck('spec.a at v2 holds a string where an integer is expected'),
  ],
  ...[
    ['that a manager writes', 'v2', stuck('spec.a at v2 holds a string where an integer is expected')],
    ['that nobody writes', 'v1', []],
  ].map(([name, writer, expected]) => [
    `another version ${name}`,
    crdOf([version('v1', A), version('v2', A, UNSTORED)]),
    crdOf([version('v1', A), version('v2', object({ a: INTEGER }), UNSTORED)]),
    { ...a, metadata: writtenAt(writer) },
    expected,
  ]),
  [
    'a default that only a write adds, so that ratcheting sees a change',
    crdOf([version('v1', AB), version('v2', AB, UNSTORED)]),
    crdOf([
      version('v1', AB),
      version('v2', object({ ...AB.properties, c: { ...STRING, default: 'x' } }, needsB), UNSTORED),
    ]),
    { ...a, metadata: writtenAt('v2') },
    stuck('spec.b at v2 is required'),
  ],
]);

describe('without objects, a new transition rule is a risk only if an unchanged value may fail it', () => {
  const risksOf = (rule) => {
    const spec = object({ a: STRING, b: STRING, c: object({ d: STRING }) }, { required: ['b'] });
    return checksOf(asCrd(spec), asCrd({ ...spec, ...rules(rule) })).flatMap(({ risks }) =>
      risks.map(({ rule }) => rule),
    );
  };
  test.each([
    'self == oldSelf',
    '(oldSelf == self) // immutable',
    'self.b >= oldSelf.b && size(self.b) == size(oldSelf.b)',
    '!has(oldSelf.a) || has(self.a)',
    'has(self.a) == has(oldSelf.a)',
    '!has(oldSelf.a) || (has(self.a) && self.a == oldSelf.a)',
    '!has(oldSelf.c) || !has(oldSelf.c.d) || self.c.d == oldSelf.c.d',
    "self.b == 'x' || self == oldSelf",
  ])('%s passes', (rule) => expect(risksOf(rule)).toEqual([]));
  test.each([
    'self != oldSelf',
    '!(self == oldSelf)',
    'self.a == oldSelf.a',
    'self.b > oldSelf.b',
    'has(self.c.d) == has(oldSelf.c.d)',
    'has(self.a) && self.a == oldSelf.a',
    "(self == oldSelf) && (self.b == 'x')",
    'self == oldSelf || has(self.a) ? false : true',
    { rule: 'self == oldSelf', optionalOldSelf: true },
  ])('%j may fail', (rule) => expect(risksOf(rule)).toEqual(['objects-stuck']));
});

const keyedItems = (a) => object({ items: list(object({ name: STRING, a }), keyedBy('name')) });

findingsTable([
  [
    'a format that goes breaks apply on a number, even where updates were already refused',
    keyedItems({ ...STRING, format: 'date' }),
    keyedItems(STRING),
    {
      spec: {
        items: [{ name: 'x' }, { name: 'x', a: 2 }],
      },
    },
    stuck('spec.items[*].a holds an integer where a string is expected'),
  ],
]);
