import { describe, expect, test } from 'vitest';
import { losesData } from '../../../src/verdict/decide.ts';
import { decideOn, live, UNREADABLE, updating, verdictOn, widget } from '../../support/decisions.ts';

const ALL = ['v3', 'v2', 'v1'];
const span = (until, ...versions) => ({ until, versions });
/** The CRD was last written at 300. */
function trim(stored, spans, rest = {}) {
  const record = JSON.stringify({ format: 1, uid: 'u1', storage: 'v3', spans, generation: 5, settled: true, ...rest });
  const metadata = { resourceVersion: '300', generation: 5, annotations: { 'crd-keeper/storage-record': record } };
  return updating(live(ALL, { stored: ALL, metadata }), live(ALL, { stored }));
}
const at = (resourceVersion) => [widget('a', { resourceVersion })];
const TWO_MOVES = [span('100', 'v1'), span('200', 'v2')];
const line = (rest) =>
  `trimming the storedVersions of widgets.example.com would disown 1 Widget (default/a) ${rest} [objects-unmigrated]`;
const proven = (version) => ['deny', line(`still stored at ${version}`)];
const unproven = (version) => ['deny', line(`that may still be stored at ${version}; there is no record to tell`)];
const table = (rows) =>
  test.each(rows)('%s', async (_, change, objects, expected) => {
    expect(await verdictOn(change, objects)).toEqual(expected);
  });

table([
  ['not rewritten', trim(['v3'], TWO_MOVES), at('100'), proven('v1')],
  ['versions compare as numbers', trim(['v3'], TWO_MOVES), at('99'), proven('v1')],
  ['rewritten once of twice', trim(['v3'], TWO_MOVES), at('101'), proven('v2')],
  ['rewritten', trim(['v3'], TWO_MOVES), at('201'), ['allow']],
  ['stored at a version that stays', trim(['v3', 'v2'], TWO_MOVES), at('150'), ['allow']],
  ['at either of two trimmed versions', trim(['v3'], [span('100', 'v1', 'v2')]), at('5'), proven('v1 or v2')],
  ['at a trimmed version or a kept one', trim(['v3', 'v2'], [span('100', 'v1', 'v2')]), at('5'), unproven('v1')],
  ['an object with no resourceVersion', trim(['v3', 'v2'], TWO_MOVES), at(undefined), unproven('v1')],
  ['no record and no objects', trim(['v3'], 'x'), [], ['allow']],
  ['nothing trimmed', trim(ALL, TWO_MOVES), UNREADABLE, ['allow']],
]);

describe.each([
  ['is of another CRD', { uid: 'u0' }],
  ['missed a change', { storage: 'v2' }],
  ['may have missed a change and its rollback', { generation: 3 }],
  ['is from the future', { generation: 6 }],
  ['is damaged', { spans: 'x' }],
  ['names no generation', { generation: undefined, settled: undefined }],
])('with a record that %s', (_, flaw) =>
  table([
    ['an object from before the last write to the CRD', trim(['v3', 'v2'], TWO_MOVES, flaw), at('300'), unproven('v1')],
    ['an object from after it', trim(['v3'], TWO_MOVES, flaw), at('301'), ['allow']],
  ]),
);

test('a list that fails denies, with a record or without', async () => {
  expect((await decideOn(trim(['v3'], TWO_MOVES), UNREADABLE)).verdict).toBe('deny');
  expect((await decideOn(trim(['v3'], 'x'), UNREADABLE)).verdict).toBe('deny');
});

test('a trim calls for a snapshot unless every object is provably rewritten', async () => {
  const loses = async (spans, revision) => losesData(await decideOn(trim(['v3'], spans), at(revision)));
  expect([await loses(TWO_MOVES, '100'), await loses('x', '100'), await loses(TWO_MOVES, '201')]).toEqual([
    true,
    true,
    false,
  ]);
});
