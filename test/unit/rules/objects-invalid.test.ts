import { describe, expect, test } from 'vitest';
import { UNFIT_BOUND } from '../../../src/schema/reasons.ts';
import { unfitBounds } from '../../../src/schema/unfit-bounds.ts';
import { object, objectOf, version } from '../../support/crds.ts';
import { verdictOn } from '../../support/decisions.ts';
import {
  asCrd,
  crdOf,
  findingsTable,
  INTEGER,
  keyedBy,
  list,
  mapOf,
  open,
  rooted,
  rules,
  STRING,
  UNSTORED,
  writtenAt,
} from '../../support/judge.ts';

const SETS = mapOf(list(STRING, { 'x-kubernetes-list-type': 'set' }));
const NUMBER = { type: 'number' };
const AB = object({ a: STRING, b: STRING });
const a = { spec: { a: 'x' } };
const invalid = (harm) => [`[objects-invalid] ${harm}`];
const short = object({ a: { ...STRING, maxLength: 0 } });

/** A field gains keywords. `reason` is absent if the value passes them. */
const gaining = (schema, keywords, value, reason) => [
  `${JSON.stringify(keywords)} with ${JSON.stringify(value)}`,
  object({ a: schema }),
  object({ a: { ...schema, ...keywords } }),
  { spec: { a: value } },
  reason ? invalid(`spec.a ${reason}`) : [],
];

findingsTable([
  gaining(INTEGER, { maximum: 3 }, 4, 'fails maximum'),
  gaining(INTEGER, { maximum: 3 }, 3),
  gaining(INTEGER, { minimum: 3, exclusiveMinimum: true }, 3, 'fails minimum'),
  gaining(NUMBER, { minimum: 0.5 }, 0),
  gaining(NUMBER, { minimum: 0.5 }, 0.3, 'fails minimum'),
  gaining(NUMBER, { multipleOf: 0.1 }, 0.3),
  gaining(INTEGER, { multipleOf: 2 }, 3, 'fails multipleOf'),
  gaining(STRING, { maxLength: 2 }, 'é😀'),
  gaining(STRING, { minLength: 2 }, '😀', 'fails minLength'),
  gaining(STRING, { format: 'duration' }, '99999999999999999999h', 'fails format duration'),
  gaining(STRING, { pattern: '(?i)^a' }, 'Ab'),
  gaining(STRING, { pattern: '^(a+)+$' }, `${'a'.repeat(60)}!`, 'fails pattern'),
  gaining(STRING, { format: 'date-time' }, 'today', 'fails format date-time'),
  gaining(STRING, { format: 'unheard-of' }, 'today'),
  gaining(STRING, { enum: ['x'] }, 'y', 'fails enum'),
  gaining({ ...STRING, format: 'date' }, { enum: ['x'] }, [], 'fails enum'),
  gaining({ ...STRING, nullable: true }, { enum: ['x', null] }, null, 'fails enum'),
  gaining(mapOf(STRING), { enum: [{ toString: 'x' }] }, { toString: 'x' }),
  gaining(mapOf(STRING), { maxProperties: 1 }, { b: 'x', c: 'y' }, 'fails maxProperties'),
  gaining(list(STRING), { minItems: 1 }, [], 'fails minItems'),
  gaining(list(STRING), { 'x-kubernetes-list-type': 'set' }, ['x', 'x'], 'holds duplicates'),
  gaining(list({ ...AB, required: ['a'] }), keyedBy('a'), [{ a: 'x' }, { a: 'x', b: 'y' }], 'holds duplicates'),
  gaining(AB, { oneOf: [{ required: ['a'] }, { required: ['b'] }] }, { a: 'x', b: 'y' }, 'fails oneOf'),
  gaining(AB, { not: { properties: { a: { enum: ['x'] } } } }, { a: 'x' }, 'fails not'),
  gaining(INTEGER, rules('self < 3'), 4, 'fails the rule self < 3'),
  gaining(
    INTEGER,
    rules({ rule: 'oldSelf.hasValue()', optionalOldSelf: true }),
    4,
    'fails the rule oldSelf.hasValue()',
  ),
  ['a required field', AB, { ...AB, required: ['b'] }, a, invalid('spec.b is required')],
  ['a required field named toString', AB, { ...AB, required: ['toString'] }, a, invalid('spec.toString is required')],
  [
    'a required field with a default',
    AB,
    object({ a: STRING, b: { ...STRING, default: 'y' } }, { required: ['b'] }),
    a,
    [],
  ],
  [
    'a required field where no data is undeclared',
    open({ a: STRING, b: STRING }),
    open({ a: STRING, b: STRING }, { required: ['b'] }),
    a,
    invalid('spec.b is required'),
  ],
  [
    'undeclared data inside an atomic list',
    object({ l: list(open({})) }),
    object({ l: list(open({}, { required: ['b'] })) }),
    { spec: { l: [{ c: 1 }] } },
    invalid('spec.l[*].b is required'),
  ],
  [
    'a map value, without its key',
    mapOf(STRING),
    mapOf({ ...STRING, maxLength: 0 }),
    a,
    invalid('spec[*] fails maxLength'),
  ],
  [
    'the name',
    rooted(object({})),
    rooted(object({ metadata: object({ name: { ...STRING, minLength: 2 } }) })),
    {},
    invalid('metadata.name fails minLength'),
  ],
  [
    'pruning leaves too few fields',
    { ...AB, minProperties: 1 },
    object({ b: STRING }, { minProperties: 1 }),
    a,
    [...invalid('spec fails minProperties'), '[fields-pruned] spec.a'],
  ],
  [
    'a default makes too many fields',
    { ...AB, maxProperties: 1 },
    object({ a: STRING, b: { ...STRING, default: 'y' } }, { maxProperties: 1 }),
    a,
    invalid('spec fails maxProperties'),
  ],
  [
    'a default that holds duplicates',
    object({ a: STRING, b: SETS }),
    object({ a: STRING, b: { ...SETS, default: { c: ['x', 'x'] } } }),
    a,
    invalid('spec.b[*] holds duplicates'),
  ],
  [
    'a bound that the value already broke',
    object({ a: { ...INTEGER, maximum: 5 } }),
    object({ a: { ...INTEGER, maximum: 3 } }),
    { spec: { a: 9 } },
    [],
  ],
  [
    'another flaw in an invalid object',
    object({ a: { ...INTEGER, maximum: 5 } }),
    object({ a: { ...INTEGER, maximum: 5, multipleOf: 2 } }),
    { spec: { a: 9 } },
    invalid('spec.a fails multipleOf'),
  ],
  [
    'the same failure at two versions',
    crdOf([version('v2', AB, UNSTORED), version('v1', AB)]),
    crdOf([version('v2', short, UNSTORED), version('v1', short)]),
    { ...a, metadata: writtenAt('v2') },
    invalid('spec.a fails maxLength'),
  ],
  [
    'a version that already refused the object becomes the storage version',
    crdOf([version('v1', AB), version('v2', object({ a: INTEGER }), UNSTORED)]),
    crdOf([version('v1', AB, UNSTORED), version('v2', object({ a: INTEGER }))]),
    a,
    invalid('spec.a at v2 holds a string where an integer is expected'),
  ],
]);

describe('defaults that differ between versions', () => {
  const B = { ...STRING, default: 'y' };
  const second = (v1, v2, rest = {}) => crdOf([version('v1', v1), version('v2', v2, { ...UNSTORED, ...rest })]);
  const withStatus = (status) => ({ schema: { openAPIV3Schema: object({ status }) }, subresources: { status: {} } });
  const atV2 = { ...a, status: {}, metadata: writtenAt('v2') };
  findingsTable([
    [
      'a required field loses a default that was never stored',
      second(AB, object({ a: STRING, b: B }, { required: ['b'] })),
      second(AB, { ...AB, required: ['b'] }),
      atV2,
      invalid('spec.b at v2 is required'),
    ],
    [
      "the storage version's new default is refused",
      second(AB, object({ b: { ...STRING, minLength: 2 } })),
      second(object({ a: STRING, b: B }), object({ b: { ...STRING, minLength: 2 } })),
      atV2,
      invalid('spec.b at v2 fails minLength'),
    ],
    [
      'a default under a status subresource turns ratcheting off for status writes',
      second(AB, AB, withStatus(AB)),
      second(AB, AB, withStatus(object({ a: STRING, b: B }, { required: ['a'] }))),
      atV2,
      ['[objects-stuck] status.a at v2 is required'],
    ],
  ]);
});

describe.each([
  ['k8s-short-name', STRING, 35, 'my-name', ['a.b', 'A', '-a', '', 'a'.repeat(64)]],
  ['k8s-long-name', STRING, 35, 'a.b-c', ['a..b', 'a_b', 'a'.repeat(254)]],
  ['int32', INTEGER, 36, -(2 ** 31), [2 ** 31, -(2 ** 31) - 1]],
  ['float', NUMBER, 36, 3.4e38, [3.5e38, -3.5e38]],
])('format %s', (format, schema, since, good, bad) => {
  const row = (reason) => (value) => gaining(schema, { format }, value, reason);
  findingsTable([row()(good), ...bad.map(row(`fails format ${format}`))], { kubernetes: since });
  findingsTable(bad.map(row()), { kubernetes: since - 1 });
});

describe('a bound that does not fit the format', () => {
  const INT32 = { ...INTEGER, format: 'int32' };
  const unfit = [
    [INT32, { maximum: 4294967295 }],
    [INT32, { minimum: -(2 ** 31) - 1 }],
    [{ ...INTEGER, maximum: 4294967295 }, { format: 'int32' }],
    [INTEGER, { maximum: 2 ** 63 }],
    [INTEGER, { maximum: 7.5 }],
    [{ ...NUMBER, format: 'float' }, { maximum: 1e39 }],
  ];
  const harmless = [
    [INT32, { maximum: 2 ** 31 - 1, minimum: -(2 ** 31) }],
    [{ ...INTEGER, format: 'int64' }, { maximum: 4294967295 }],
    [{ ...INT32, maximum: 4294967295 }, { minimum: -4294967295 }],
  ];
  const rows = (pairs, reason) => pairs.map(([schema, gained]) => gaining(schema, gained, 7, reason));
  findingsTable([...rows(unfit, UNFIT_BOUND), ...rows(harmless)], { kubernetes: 36 });
  findingsTable(rows(unfit), { kubernetes: 35 });

  test('is found in a CRD that already has it', () => {
    const crd = asCrd(object({ fine: INT32, peers: list(object({ asn: { ...INT32, maximum: 4294967295 } })) }));
    expect(unfitBounds(crd)).toEqual([
      { version: 'v1', path: 'spec.peers[*].asn', keyword: 'maximum', format: 'int32' },
    ]);
  });
});

test.each([
  [{}, 're-creating, restoring or an edit of a sibling field would fail'],
  [{ subresources: { status: {} } }, 'a status write that changes a sibling field without adding this one would fail'],
])('a new required field of status, with %j', async (rest, consequence) => {
  const [before, after] = [AB, { ...AB, required: ['b'] }].map((status) => rooted(object({ status }), rest));
  const [verdict, line] = await verdictOn({ type: 'update', before, after }, [objectOf(before, 'a', { status: {} })]);
  expect(verdict).toBe('warn');
  expect(line).toContain(`so that ${consequence}: status.b is required`);
});
