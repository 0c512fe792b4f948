import { expect, test } from 'vitest';
import { FREE_FORM, object, version } from '../../support/crds.ts';
import { updating, verdictOn } from '../../support/decisions.ts';
import { crdOf, STRING, UNSERVED, UNSTORED, WEBHOOK } from '../../support/judge.ts';

const [A, AB] = [object({ a: STRING }), object({ a: STRING, b: STRING })];
const storingV2 = (v2, v1, { state = UNSTORED, ...spec } = {}) =>
  crdOf([version('v2', v2), ...(v1 ? [version('v1', v1, state)] : [])], spec);
const WARNED = [
  'warn',
  'updating widgets.example.com would add spec.b at v1, which can never be kept: the storage version v2 lacks it, and there is no conversion webhook [fields-not-stored]',
];

test.each([
  ['only to a version that is not stored', storingV2(A, A), storingV2(A, AB), WARNED],
  ['with a new version', storingV2(A), storingV2(A, AB), WARNED],
  ['to both versions', storingV2(A, A), storingV2(AB, AB), ['allow']],
  ['beside a free-form storage version', storingV2(FREE_FORM, A), storingV2(FREE_FORM, AB), ['allow']],
  ['under a conversion webhook', storingV2(A, A, WEBHOOK), storingV2(A, AB, WEBHOOK), ['allow']],
  [
    'to a version that is not served',
    storingV2(A, A, { state: UNSERVED }),
    storingV2(A, AB, { state: UNSERVED }),
    ['allow'],
  ],
  ['by an earlier change', storingV2(A, AB), storingV2({ ...A, description: 'new' }, AB), ['allow']],
])('a field that is added %s', async (_, before, after, expected) => {
  expect(await verdictOn(updating(before, after), [])).toEqual(expected);
});
