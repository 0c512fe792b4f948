import { expect, test } from 'vitest';
import { version, withVersions } from '../../support/crds.ts';
import { live, UNREADABLE, updating, verdictOn, widget } from '../../support/decisions.ts';

const at = (rest) => withVersions(live(), [version('v1', undefined, rest)]);
const SCALE = { specReplicasPath: '.spec.replicas', statusReplicasPath: '.status.replicas' };
const [PLAIN, STATUS, SCALED] = [at(), at({ subresources: { status: {} } }), at({ subresources: { scale: SCALE } })];
const written = (entry) => [
  widget('a', { managedFields: [{ manager: 'op', apiVersion: 'example.com/v1', ...entry }] }),
];
const line = (what) => `updating widgets.example.com would remove ${what} [feature-removed]`;
const used = (what) => line(`${what} at v1, which was used on 1 Widget (default/a) (written by op)`);
const unseen = (what) => ['warn', line(`${what}, which breaks any client that uses it`)];

test.each([
  ['status in use', STATUS, PLAIN, written({ subresource: 'status' }), ['deny', used('the status subresource')]],
  ['scale in use', SCALED, PLAIN, written({ subresource: 'scale' }), ['deny', used('the scale subresource')]],
  ['status with no writer', STATUS, PLAIN, written({}), unseen('the status subresource at v1')],
  [
    'status that is written at another version',
    STATUS,
    PLAIN,
    written({ subresource: 'status', apiVersion: 'example.com/v2' }),
    unseen('the status subresource at v1'),
  ],
  [
    'a selectable field',
    at({ selectableFields: [{ jsonPath: '.spec.a' }] }),
    PLAIN,
    UNREADABLE,
    unseen('the selectable field .spec.a at v1'),
  ],
  [
    'a label selector',
    at({ subresources: { scale: { ...SCALE, labelSelectorPath: '.status.selector' } } }),
    SCALED,
    UNREADABLE,
    unseen("the scale subresource's label selector at v1"),
  ],
  [
    'listKind',
    live(),
    live(['v1'], { names: { plural: 'widgets', kind: 'Widget', listKind: 'Widgets' } }),
    UNREADABLE,
    unseen('the listKind WidgetList'),
  ],
  ['a new status subresource', PLAIN, STATUS, written({}), ['allow']],
  [
    'a new status subresource, where status was written without one',
    PLAIN,
    STATUS,
    written({ fieldsV1: { 'f:status': {} } }),
    ['warn', used('the writing of status through the main resource')],
  ],
])('%s', async (_, before, after, objects, expected) => {
  expect(await verdictOn(updating(before, after), objects)).toEqual(expected);
});

test('unreadable objects do not pass for an unused subresource', async () => {
  expect(await verdictOn(updating(STATUS, PLAIN), UNREADABLE)).toContain('deny');
});
