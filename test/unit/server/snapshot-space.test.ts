import { expect, test } from 'vitest';
import { whyOverShare } from '../../../src/server/snapshots/space.ts';

const small = (crd, count) => Array.from({ length: count }, () => ({ crd, bytes: 1000 }));
const SPACE = 128 * 2 ** 20;

test('a loop gets one CRD 100 snapshots, however small they are, and takes none from another', () => {
  expect(whyOverShare(small('a', 99), { crd: 'a', bytes: 1000 }, SPACE)).toBeUndefined();
  expect(whyOverShare(small('a', 100), { crd: 'a', bytes: 1000 }, SPACE)).toContain('has 100 snapshots');
  expect(whyOverShare(small('a', 100), { crd: 'b', bytes: 1000 }, SPACE)).toBeUndefined();
});
