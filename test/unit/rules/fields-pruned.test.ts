import { describe } from 'vitest';
import { STORAGE_RECORD_ANNOTATION } from '../../../src/kube/names.ts';
import { FREE_FORM, object, version } from '../../support/crds.ts';
import {
  crdOf,
  findingsTable,
  INTEGER,
  list,
  mapOf,
  open,
  rooted,
  STRING,
  UNSERVED,
  UNSTORED,
  WEBHOOK,
  writtenAt,
} from '../../support/judge.ts';

const AB = object({ a: STRING, b: STRING });
const A = object({ a: STRING });
const NONE = object({});
const EMBEDDED = { 'x-kubernetes-embedded-resource': true };
const both = { spec: { a: 'x', b: 'y' } };
const lost = (...harms) => harms.map((harm) => `[fields-pruned] ${harm}`);
const own = (key, value) => Object.fromEntries([[key, value]]);

describe('one version', () =>
  findingsTable([
    ['a removed field', AB, A, both, lost('spec.b')],
    ['a removed field that no object has', AB, A, { spec: { a: 'x' } }, []],
    ['a field that the old schema already dropped', AB, NONE, { spec: { a: 'x', c: 'y' } }, lost('spec.a')],
    ['an empty object', object({ on: NONE }), NONE, { spec: { on: {} } }, lost('spec.on')],
    ['a field at the root', rooted(AB), rooted(A), { b: 'y' }, lost('b')],
    [
      'items, counted once',
      object({ l: list(AB) }),
      object({ l: list(A) }),
      { spec: { l: [both.spec, both.spec] } },
      lost('spec.l[*].b'),
    ],
    ['map values, without their keys', mapOf(AB), mapOf(A), { spec: { secret: both.spec } }, lost('spec[*].b')],
    ['a map that becomes a struct', mapOf(STRING), A, both, lost('spec[*]')],
    ['a free-form object that is closed', open({ a: STRING }), A, both, lost('spec.b')],
    ['a free-form key that looks like data', FREE_FORM, A, { spec: { 'ann@example.com': 1 } }, lost('spec[*]')],
    [
      'a field declared under a free-form parent',
      FREE_FORM,
      open({ c: A }),
      { spec: { c: both.spec } },
      lost('spec.c.b'),
    ],
    [
      'the items of a list that was free-form',
      object({ l: list(A, { 'x-kubernetes-preserve-unknown-fields': true }) }),
      object({ l: list(A) }),
      { spec: { l: [both.spec] } },
      lost('spec.l[*].b'),
    ],
    [
      'objects under additionalProperties: true',
      FREE_FORM,
      mapOf(true),
      { spec: { a: 1, b: { c: 1 } } },
      lost('spec.b.c'),
    ],
    [
      'a null that is no longer allowed',
      object({ a: { ...STRING, nullable: true } }),
      A,
      { spec: { a: null } },
      lost('spec.a'),
    ],
    [
      'a null item that a default replaces',
      object({ l: list({ ...STRING, nullable: true }) }),
      object({ l: list({ ...STRING, default: 'x' }) }),
      { spec: { l: [null] } },
      lost('spec.l[*]'),
    ],
    [
      'a value that differs from the old default',
      object({ a: { ...INTEGER, default: 1 } }),
      NONE,
      { spec: { a: 2 } },
      lost('spec.a'),
    ],
    [
      'a resource that is no longer embedded',
      object({ a: STRING }, EMBEDDED),
      A,
      { spec: { apiVersion: 'v1', kind: 'Pod', a: 'x' } },
      lost('spec.apiVersion', 'spec.kind'),
    ],
    [
      'unknown metadata of a newly embedded resource',
      FREE_FORM,
      { ...FREE_FORM, ...EMBEDDED },
      { spec: { apiVersion: 'v1', kind: 'Pod', metadata: { name: 'x', extra: 1, creationTimestamp: null } } },
      lost('spec.metadata.extra'),
    ],
    [
      'a field named __proto__',
      object(own('__proto__', STRING)),
      NONE,
      { spec: own('__proto__', 'x') },
      lost('spec.__proto__'),
    ],
    ['a field named toString', FREE_FORM, NONE, { spec: { toString: 'x' } }, lost('spec.toString')],
    ['a field with a dot in its name', object({ 'a.b': STRING }), NONE, { spec: { 'a.b': 'x' } }, lost('spec["a.b"]')],
    [
      'preserveUnknownFields going false',
      crdOf([version('v1', A)], { preserveUnknownFields: true }),
      A,
      both,
      lost('spec.b'),
    ],
    [
      'the same with no old schema',
      crdOf([version('v1', A, { schema: undefined })], { preserveUnknownFields: true }),
      A,
      both,
      lost('spec.b'),
    ],
  ]));

describe('several versions without a conversion webhook', () => {
  const pair = (v1, v2, rest = UNSTORED, options = {}) => crdOf([version('v1', v1), version('v2', v2, rest)], options);
  const record = { format: 1, uid: 'u', storage: 'v1', spans: [{ until: '10', versions: ['v2'] }] };
  const RECORDED = {
    uid: 'u',
    resourceVersion: '10',
    annotations: { [STORAGE_RECORD_ANNOTATION]: JSON.stringify(record) },
  };
  const STORED = { stored: ['v2', 'v1'] };
  findingsTable([
    ['a field removed from both', pair(AB, AB), pair(A, A), both, lost('spec.b')],
    [
      'a narrower version becomes the storage version',
      pair(AB, A),
      crdOf([version('v1', AB, UNSTORED), version('v2', A)]),
      both,
      lost('spec.b at v2 on the next write'),
    ],
    [
      'a new, narrower storage version',
      AB,
      crdOf([version('v1', AB, UNSTORED), version('v2', A)]),
      both,
      lost('spec.b at v2 on the next write'),
    ],
    [
      'a field removed from a version that a manager writes',
      pair(AB, AB),
      pair(AB, A),
      { ...both, metadata: writtenAt('v2') },
      lost('spec.b on a write through v2'),
    ],
    [
      'a field removed from an unserved version that is still stored',
      pair(AB, AB, UNSERVED, STORED),
      pair(AB, A, UNSERVED),
      both,
      lost('spec.b if still stored at v2'),
    ],
    ...[
      ['10', lost('spec.b if still stored at v2')],
      ['11', []],
    ].map(([resourceVersion, expected]) => [
      `the same for an object at ${resourceVersion}, when the storage version changed at 10`,
      pair(AB, AB, UNSERVED, { ...STORED, metadata: RECORDED }),
      pair(AB, A, UNSERVED),
      { ...both, metadata: { resourceVersion } },
      expected,
    ]),
    [
      'a free-form version that a manager writes is closed',
      pair(AB, FREE_FORM),
      pair(AB, A),
      { ...both, metadata: writtenAt('v2') },
      lost('spec.b on a write through v2'),
    ],
    [
      'a free-form version that is unserved but stored is closed',
      pair(AB, FREE_FORM, UNSERVED, STORED),
      pair(AB, A, UNSERVED),
      both,
      [
        ...lost('spec.b if still stored at v2'),
        ...['spec[*]', 'spec.a[*]'].map(
          (path) => `[not-evaluated] ${path} at v2 is changed, but cannot be read as it is stored`,
        ),
      ],
    ],
    [
      'a field removed from an unserved version that is no longer stored',
      pair(AB, AB, UNSERVED),
      pair(AB, A, UNSERVED),
      both,
      [],
    ],
    [
      'a field that only an old stored version shows',
      pair(A, AB, UNSTORED, STORED),
      pair(A, A),
      (at) => (at === 'v2' ? both : { spec: { a: 'x' } }),
      lost('spec.b if still stored at v2'),
    ],
    [
      'an unserved storage version',
      crdOf([version('v1', AB, { served: false }), version('v2', AB, UNSTORED)]),
      crdOf([version('v1', A, { served: false }), version('v2', AB, UNSTORED)]),
      (at) => (at === 'v2' ? both : {}),
      lost('spec.b'),
    ],
  ]);
});

describe('conversion webhooks', () => {
  const B = object({ b: STRING });
  const pair = (v1, v2, options) => crdOf([version('v1', v1), version('v2', v2, UNSTORED)], options);
  const converted =
    (...writers) =>
    (at) => ({ spec: at === 'v1' ? { a: 'x' } : { b: 'x' }, metadata: writtenAt(...writers) });
  findingsTable([
    [
      'a field removed from the storage version',
      pair(A, B, WEBHOOK),
      pair(NONE, B, WEBHOOK),
      converted('v1'),
      lost('spec.a at v1'),
    ],
    [
      'a field removed from another version',
      pair(A, B, WEBHOOK),
      pair(A, NONE, WEBHOOK),
      converted('v2'),
      lost('spec.b on a write through v2'),
    ],
    [
      'a new storage version that the webhook converts to',
      pair(A, B, WEBHOOK),
      crdOf([version('v1', A, UNSTORED), version('v2', B)], WEBHOOK),
      converted('v1'),
      [],
    ],
    ['Webhook to None', pair(A, B, WEBHOOK), pair(A, B), converted('v2'), lost('spec.a on a write through v2')],
    [
      'Webhook to None before a migration',
      pair(A, B, { ...WEBHOOK, stored: ['v2', 'v1'] }),
      crdOf([version('v1', A), version('v2', B, UNSERVED)]),
      converted('v1'),
      lost('spec.b at v1 if still stored at v2'),
    ],
    [
      'None to Webhook, with a field removed',
      pair(A, B),
      pair(NONE, B, WEBHOOK),
      converted('v1'),
      lost('spec.a at v1'),
    ],
  ]);
});
