import { expect, test } from 'vitest';
import { formatHolds, parseHolds } from '../../../src/recovery/holds/format.ts';
import { Departures } from '../../../src/server/holds/departures.ts';
import { noteTry, settle } from '../../../src/server/holds/lifetime.ts';

/** `-a` deletes the object a, and `+a` creates one. A name that starts with `old` is of an object from long ago. */
function departuresIn(story) {
  const departures = new Departures();
  const uids = {};
  for (const [index, step] of story.split(' ').entries()) {
    const [sign, name] = [step[0], step.slice(1)];
    const creationTimestamp = new Date(name.startsWith('old') ? 0 : Date.now()).toISOString();
    if (sign === '+') uids[name] = `${name}${index}`;
    const object = { metadata: { name, uid: uids[name] ?? name, creationTimestamp } };
    departures.add({ type: sign === '+' ? 'ADDED' : 'DELETED', object }, sign === '-');
  }
  return departures;
}

test.for([
  ['an uninstall', '+a +b -a -b', false],
  ['a prune that Git takes back, one by one', '-a +a -b +b -c +c', false],
  ['a prune, and then as many others', '-a -b +c +d', false],
  ['a large prune beside one new object', '-a +x -b -c -d', false],
  ['jobs with new names', '+d -a +e -b +f -c', true],
  ['jobs under one name', '-a +a -a +a -a', true],
])('%s (%s) is turnover: %s', ([, story, expected]) => {
  expect(departuresIn(story).isTurnover).toBe(expected);
});

test('amid turnover only the old objects are lost, and a hold names up to 50', () => {
  const replaced = (count) => Array.from({ length: count }, (_, i) => `-old${i} +new${i}`).join(' ');
  expect(departuresIn('-a +b -b +c -c').lost).toBeUndefined();
  expect(departuresIn('-a +b -old +c -b').lost).toEqual({ owners: ['old'] });
  expect(departuresIn('-a -old').lost).toEqual({ owners: ['a', 'old'] });
  expect(departuresIn(replaced(50)).lost.owners).toHaveLength(50);
  expect(departuresIn(replaced(51)).lost).toEqual({});
});

const DURATIONS = { holdMs: 60_000, maxAgeMs: 86_400_000 };
const tryAt = (until, fields = {}) => ({
  kind: 'example.com/Widget',
  uid: 'one',
  user: 'kim',
  loss: 'l',
  since: '1',
  until,
  dependents: 'keep',
  snapshots: true,
  ...fields,
});

test('a loop of retries renews a hold only now and then, and each caller has its own end', () => {
  const hold = { crd: 'widgets.example.com', callers: [] };
  noteTry(hold, tryAt('2027-01-01T00:01:00Z'), true, DURATIONS);
  const first = formatHolds([hold]);
  noteTry(hold, tryAt('2027-01-01T00:01:02Z', { loss: 'other' }), true, DURATIONS);
  expect(formatHolds([hold])).toEqual(first);

  noteTry(hold, tryAt('2027-01-01T00:01:30Z', { user: 'lee k' }), true, DURATIONS);
  expect(parseHolds(formatHolds([hold])).get(hold.crd)).toMatchObject({
    callers: [
      { user: 'kim', until: '2027-01-01T00:01:00Z' },
      { user: 'lee k', until: '2027-01-01T00:01:30Z' },
    ],
    deleting: { loss: 'l', until: '2027-01-01T00:01:30Z' },
  });
});

test('a later delete never narrows or ends what an earlier loss holds', () => {
  const hold = { crd: 'widgets.example.com', callers: [] };
  const ownersAfter = (lost) => {
    noteTry(hold, tryAt('2027-01-01T00:01:00Z'), true, DURATIONS);
    settle(hold, lost, DURATIONS);
    expect(hold).toMatchObject({ callers: [], deleting: undefined, lost: { until: '2027-01-02T00:00:00Z' } });
    return hold.lost.owners;
  };
  const losses = [{ owners: ['a'] }, undefined, { owners: ['b'] }, {}, { owners: ['c'] }];
  expect(losses.map(ownersAfter)).toEqual([['a'], ['a'], ['a', 'b'], undefined, undefined]);
});
