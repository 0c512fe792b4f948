import { object, version } from '../../support/crds.ts';
import {
  crdOf,
  findingsTable,
  INTEGER,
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
const both = (...writers) => ({ spec: { a: 'x', b: 'y' }, metadata: writtenAt(...writers) });
const pair = (v1, beta, rest = UNSTORED, options = {}) =>
  crdOf([version('v1', v1), version('v1beta1', beta, rest)], options);
const minor = (harm) => [`[minor-fields-pruned] ${harm}`];
const ONE = { ...INTEGER, default: 1 };

findingsTable([
  [
    'a field of status',
    rooted(object({ status: AB })),
    rooted(object({ status: A })),
    { status: { b: 'y' } },
    minor('status.b'),
  ],
  [
    'a field that is only named status',
    object({ status: STRING }),
    NONE,
    { spec: { status: 'x' } },
    ['[fields-pruned] spec.status'],
  ],
  ['the old default', object({ a: ONE }), NONE, { spec: { a: 1 } }, minor('spec.a')],
  [
    'a default with nested defaults',
    object({ o: object({ a: ONE }, { default: {} }) }),
    NONE,
    { spec: { o: { a: 1 } } },
    minor('spec.o'),
  ],
  [
    "part of an ancestor's default",
    object({ o: { ...A, default: { a: 'x' } } }),
    object({ o: NONE }),
    { spec: { o: { a: 'x' } } },
    minor('spec.o.a'),
  ],
  [
    'an object that the user wrote, filled with defaults',
    object({ o: object({ a: ONE }) }),
    NONE,
    { spec: { o: { a: 1 } } },
    ['[fields-pruned] spec.o'],
  ],
  [
    'a version that nobody writes the object at',
    pair(AB, AB),
    pair(AB, A),
    both('v1'),
    minor('spec.b on a write through v1beta1'),
  ],
  [
    'a version that already lacked the field',
    pair(AB, A),
    pair(AB, NONE),
    both('v1'),
    minor('spec.a on a write through v1beta1'),
  ],
  ['a new, narrower version', AB, pair(AB, A), both('v1'), minor('spec.b on a write through v1beta1')],
  [
    'a version that is served again',
    pair(AB, A, UNSERVED),
    pair(AB, A),
    both('v1beta1'),
    minor('spec.b on a write through v1beta1'),
  ],
  [
    'Webhook to None, with no writer at the other version',
    pair(AB, A, UNSTORED, WEBHOOK),
    pair(AB, A),
    both('v1'),
    minor('spec.b on a write through v1beta1'),
  ],
  [
    "the storage version's default, through a version without it",
    pair(object({ a: ONE }), object({ a: INTEGER })),
    pair(object({ a: ONE }), NONE),
    { spec: { a: 1 }, metadata: writtenAt('v1beta1') },
    minor('spec.a on a write through v1beta1'),
  ],
]);
