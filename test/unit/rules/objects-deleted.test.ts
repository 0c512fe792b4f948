import { expect, test } from 'vitest';
import { deleting, live, UNREADABLE, verdictOn, widget } from '../../support/decisions.ts';

const denied = (objects) => ['deny', `deleting widgets.example.com would destroy ${objects} [objects-deleted]`];

test.each([
  ['no objects', deleting(), [], ['allow']],
  ['one object', deleting(), [widget('a')], denied('1 Widget (default/a)')],
  [
    'many objects',
    deleting(),
    [...'abcde'].map((name) => widget(name)),
    denied('5 Widgets (default/a, default/b, default/c and 2 more)'),
  ],
  [
    'objects that exist but cannot be counted',
    deleting(),
    { count: async () => ({ sample: [] }) },
    denied('any existing Widgets'),
  ],
  [
    'a CRD that is already being deleted',
    deleting(live(['v1'], { metadata: { deletionTimestamp: 'then' } })),
    UNREADABLE,
    ['allow'],
  ],
  ['a CRD that was never established', deleting({ ...live(), status: { conditions: null } }), UNREADABLE, ['allow']],
])('%s', async (_, change, objects, expected) => {
  expect(await verdictOn(change, objects)).toEqual(expected);
});
