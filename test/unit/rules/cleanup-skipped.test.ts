import { expect, test } from 'vitest';
import { CLEANUP_FINALIZER } from '../../../src/kube/crd.ts';
import { live, UNREADABLE, updating, verdictOn, widget } from '../../support/decisions.ts';

const held = (deletionTimestamp, ...finalizers) => live(['v1'], { metadata: { deletionTimestamp, finalizers } });
const stripped = updating(held('then', CLEANUP_FINALIZER), held('then'));

test.each([
  [
    'objects remain',
    stripped,
    [widget('a')],
    [
      'deny',
      'removing the cleanup finalizer of widgets.example.com would strand 1 Widget (default/a) in etcd, to reappear if the CRD is created again [cleanup-skipped]',
    ],
  ],
  ['none remain', stripped, [], ['allow']],
  [
    'another finalizer',
    updating(held('then', CLEANUP_FINALIZER, 'other'), held('then', CLEANUP_FINALIZER)),
    UNREADABLE,
    ['allow'],
  ],
  [
    'a CRD that is not being deleted',
    updating(held(undefined, CLEANUP_FINALIZER), held(undefined)),
    UNREADABLE,
    ['allow'],
  ],
])('%s', async (_, change, objects, expected) => {
  expect(await verdictOn(change, objects)).toEqual(expected);
});
