import { expect, test } from 'vitest';
import { object } from '../../support/crds.ts';
import { deleting, live, UNREADABLE, updating, verdictOn, widget } from '../../support/decisions.ts';
import { asCrd, INTEGER } from '../../support/judge.ts';

const line = (action, cause) =>
  `cannot tell what ${action} widgets.example.com would do to its objects: ${cause} [check-incomplete]`;
const CUT_SHORT = {
  async *pages() {
    yield { objects: [widget('a')], remaining: 9 };
    throw new Error('no answer');
  },
};

test.each([
  ['a failed count', deleting(), UNREADABLE, ['deny', line('deleting', 'no answer')]],
  [
    'a scan cut short',
    updating(live(['v2', '-v1']), live(['v2'])),
    CUT_SHORT,
    ['deny', line('updating', 'checked 1 of 10, no answer')],
  ],
  [
    'a check that could only have warned',
    updating(asCrd(object({ size: INTEGER })), asCrd(object({ size: { ...INTEGER, maximum: 3 } }))),
    UNREADABLE,
    ['warn', line('updating', 'no answer')],
  ],
])('%s', async (_, change, objects, expected) => {
  expect(await verdictOn(change, objects)).toEqual(expected);
});
