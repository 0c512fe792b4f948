import { UNOWNED } from '../../../src/impact/merging.ts';
import { object, version } from '../../support/crds.ts';
import {
  crdOf,
  findingsTable,
  INTEGER,
  mapOf,
  rooted,
  rules,
  STRING,
  UNSERVED,
  UNSTORED,
  WEBHOOK,
} from '../../support/judge.ts';

const A = object({ a: STRING });
const AB = object({ a: STRING, b: STRING });
const a = { spec: { a: 'x' } };
const unjudged = (harm) => [`[not-evaluated] ${harm}`];
const strange = object({ a: { ...STRING, ...rules('self.frobnicate()') } });
const HIDDEN = 'is changed, but cannot be read as it is stored';
const wroteB = { managedFields: [{ apiVersion: 'example.com/v1', fieldsV1: { 'f:spec': { '.': {}, 'f:b': {} } } }] };
const restoring = [rooted(object({ spec: A })), rooted(object({ spec: AB }, rules("self.spec.b != ''")))];

findingsTable([
  [
    'a rule with an unknown function',
    A,
    strange,
    a,
    unjudged('spec.a has the rule self.frobnicate() (unsupported function .frobnicate())'),
  ],
  ['such a rule on a field that no object has', A, strange, { spec: {} }, []],
  ['such a rule when it is not new', strange, { ...strange, minProperties: 1 }, a, []],
  [
    'a pattern that cannot be compiled',
    A,
    object({ a: { ...STRING, pattern: '(?=x)' } }),
    a,
    unjudged('spec.a has a pattern that cannot be compiled'),
  ],
  [
    'a pattern that is too large to compile',
    object({ a: STRING }),
    object({ a: { ...STRING, pattern: '(ab){1000}'.repeat(100) } }),
    { spec: { a: 'x' } },
    unjudged('spec.a has a pattern that is too large to compile'),
  ],
  [
    'a pattern that is too costly for the value',
    A,
    object({ a: { ...STRING, pattern: '[ab]{1000}c' } }),
    { spec: { a: 'a'.repeat(1e6) } },
    unjudged('spec.a is too long for its pattern to be run'),
  ],
  [
    'a new version under a conversion webhook',
    crdOf([version('v1', A)]),
    crdOf([version('v1', A, UNSTORED), version('v2', AB)], WEBHOOK),
    a,
    unjudged('at v2 is new, so only the conversion webhook knows what objects hold there'),
  ],
  [
    'an unserved stored version under a conversion webhook',
    crdOf([version('v1', A), version('v2', AB, UNSERVED)], { ...WEBHOOK, stored: ['v2', 'v1'] }),
    crdOf([version('v1', A), version('v2', A, UNSERVED)], WEBHOOK),
    a,
    unjudged(`spec.b at v2 ${HIDDEN}`),
  ],
  [
    'a stored field that no served version shows',
    crdOf([version('v1', AB, { served: false }), version('v2', A, UNSTORED)]),
    crdOf([version('v1', A, { served: false }), version('v2', A, UNSTORED)]),
    a,
    unjudged(`spec.b at v1 ${HIDDEN}`),
  ],
  [
    'a restored field that etcd may still hold',
    ...restoring,
    { ...a, metadata: wroteB },
    unjudged('spec.b may be restored from etcd, and cannot be read until then'),
  ],
  ['the same field when nobody ever wrote it', ...restoring, a, ["[objects-stuck] fails the rule self.spec.b != ''"]],
  [
    'a rule above a restored field that reads only others',
    restoring[0],
    rooted(object({ spec: AB }, rules("self.kind == ''"))),
    { ...a, metadata: wroteB },
    ["[objects-stuck] fails the rule self.kind == ''"],
  ],
  [
    'such a rule with an optional field, and with the restored one in a string',
    restoring[0],
    rooted(object({ spec: AB }, rules("self.?kind.orValue('') in ['self.spec']"))),
    { ...a, metadata: wroteB },
    ["[objects-stuck] fails the rule self.?kind.orValue('') in ['self.spec']"],
  ],
  [
    'a rule that reaches a restored field under another name',
    restoring[0],
    rooted(object({ spec: AB }, rules('[self].all(it, has(it.spec.b))'))),
    { ...a, metadata: wroteB },
    unjudged('spec.b may be restored from etcd, and cannot be read until then'),
  ],
  [
    'a failure beside a restored map key',
    A,
    mapOf(INTEGER),
    { ...a, metadata: wroteB },
    ['[objects-stuck] spec[*] holds a string where an integer is expected'],
  ],
  [
    'a rule that may never read a malformed value',
    object({ a: INTEGER }),
    object({ a: { ...INTEGER, ...rules({ rule: 'oldSelf.hasValue()', optionalOldSelf: true }) } }),
    a,
    unjudged('spec.a has the rule oldSelf.hasValue() (the value does not fit its type or format)'),
  ],
]);

const atomic = (schema) => ({ ...schema, 'x-kubernetes-map-type': 'atomic' });
const appliedA = {
  managedFields: [{ operation: 'Apply', apiVersion: 'example.com/v1', fieldsV1: { 'f:spec': { 'f:a': {} } } }],
};
const defaultingB = object({ a: STRING, b: { ...STRING, default: 'y' } });
const holding = (spec) => ({ spec, metadata: appliedA });

findingsTable([
  [
    'an applied value that becomes atomic, with a field that nobody owns',
    AB,
    atomic(AB),
    holding({ a: 'x', b: 'y' }),
    unjudged(`spec ${UNOWNED}`),
  ],
  ['the same, where the default brings it back', defaultingB, atomic(defaultingB), holding({ a: 'x', b: 'y' }), []],
  ['the same, without such a field', AB, atomic(AB), holding({ a: 'x' }), []],
]);
