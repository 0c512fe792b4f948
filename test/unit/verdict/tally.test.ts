import { expect, test } from 'vitest';
import { Tally } from '../../../src/verdict/tally.ts';

const hit = (path) => ({ rule: 'fields-pruned', path });
const names = (count) => Array.from({ length: count }, (_, i) => `o${i}`);

test('equal hits fold into one finding that counts each object once', () => {
  const tally = new Tally();
  tally.add('a', [hit('x'), hit('x'), hit('y')]);
  tally.add('b', [hit('x')]);
  expect(tally.findings()).toMatchObject([
    { path: 'x', count: 2, samples: ['a', 'b'] },
    { path: 'y', count: 1, samples: ['a'] },
  ]);
});

test('objects beyond those it names still count, and repairing the named ones is no proof', () => {
  const tally = new Tally();
  for (const name of names(1500)) tally.add(name, [hit('x')]);
  expect(tally.findings()).toMatchObject([{ count: 1500 }]);
  expect(tally.inDoubt).toBe(false);
  for (const name of names(1000)) tally.replace(name, []);
  expect(tally.findings()).toMatchObject([{ count: 500 }]);
  expect(tally.inDoubt).toBe(true);
});

test('endless distinct fields make a bounded report that loses no rule', () => {
  const tally = new Tally();
  for (const name of names(5000)) tally.add(name, [{ rule: 'minor-fields-pruned', path: name }]);
  tally.add('last', [hit('x')]);
  expect(tally.findings()).toHaveLength(102);
  expect(tally.findings().at(-1)).toMatchObject({ rule: 'fields-pruned', count: 1, samples: ['last'] });
});
