import { expect, test } from 'vitest';
import { denialsToWaive, openDenials } from '../../src/audit/denials.ts';
import { crdStateOf, EMPTY_RECORD, withEntries } from '../../src/audit/record/format.ts';
import { live, NOW } from '../support/decisions.ts';

const MINUTE = 60_000;
const crd = live(['v1'], { metadata: { generation: 1 } });

/** A controller's dry run that was denied so many minutes ago. */
const tried = (minutesAgo, fields = {}) => ({
  crd: crd.metadata.name,
  crdState: crdStateOf(crd, 'update'),
  operation: 'update',
  outcome: 'denied',
  user: 'flux',
  controller: true,
  dryRun: true,
  rules: ['fields-pruned'],
  message: 'x'.repeat(400),
  findings: 1,
  count: 1,
  firstAt: NOW - minutesAgo * MINUTE,
  lastAt: NOW - minutesAgo * MINUTE,
  ...fields,
});

const denialsAfter = (minutes, now = crd) =>
  openDenials(
    withEntries(
      EMPTY_RECORD,
      minutes.map((ago) => tried(ago)),
      NOW,
    ).entries,
    { crds: [now], now: NOW },
  );

test.each([
  ['tries every minute', [3, 2, 1], true],
  ['tries every hour', [170, 110, 50], true],
  ['stopped half an hour ago', [32, 31, 30], false],
  ['has tried twice', [2, 1], false],
  ['tries once a night', [2881, 1441, 1], false],
])('a controller that %s', (_, minutes, stuck) => {
  expect(denialsAfter(minutes)).toMatchObject([{ stuck }]);
});

test.each([
  ['changed', live(['v1'], { metadata: { generation: 2 } })],
  ['created again', live(['v1'], { metadata: { generation: 1, uid: 'u2' } })],
  ['migrated', live(['v1'], { metadata: { generation: 1 }, stored: ['v2'] })],
])('a denial is over once the CRD was %s', (_, now) => {
  expect(denialsAfter([3, 2, 1], now)).toEqual([]);
});

test('a replica that writes late still adds to the count, and does not move the time back', () => {
  const record = withEntries(EMPTY_RECORD, [tried(5), tried(1)], NOW);
  expect(withEntries(record, [tried(3)], NOW).entries).toMatchObject([
    { count: 3, firstAt: NOW - 5 * MINUTE, lastAt: NOW - MINUTE },
  ]);
});

test('the record keeps the latest entries that fit, says that it dropped some, and forgets after a week', () => {
  const many = Array.from({ length: 1000 }, (_, i) => tried(i, { user: `user-${i}` }));
  const record = withEntries(EMPTY_RECORD, many, NOW);
  expect(JSON.stringify(record).length).toBeLessThan(161 * 1024);
  expect(record.entries).toEqual(many.slice(0, record.entries.length));
  expect(record.droppedUntil).toBe(many[record.entries.length].lastAt);
  expect(withEntries(record, [], NOW + 8 * 1440 * MINUTE)).toEqual(EMPTY_RECORD);
});

test("a person's delete is waived only if its CRD is named, or if nothing else is denied", () => {
  const [mistake, update] = [
    { crd: 'a', operation: 'delete' },
    { crd: 'b', operation: 'update' },
  ];
  const status = { denied: [mistake, update], wouldDeny: [] };
  expect(denialsToWaive(status, false)).toEqual([update]);
  expect(denialsToWaive(status, true)).toEqual([update, mistake]);
  expect(denialsToWaive({ ...status, denied: [mistake] }, false)).toEqual([mistake]);
});
