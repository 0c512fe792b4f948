import { clip } from '../kube/text.ts';
import { setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';

/** It is raised by `decide`. The policy key `snapshots` says whether it denies, whatever the mode or an approval says. */
export const snapshotFailed: Rule<'snapshot-failed'> = {
  id: 'snapshot-failed',
  default: 'warn',
  fixed: true,
  summary: 'a change that loses data could not be saved first. It denies under `snapshots: required`',
  sentence({ crd, reason = '' }): string {
    return `no snapshot of ${crd} was taken, so there is nothing to undo this change from: ${clip(reason, 400)}`;
  },
  advice: () => [
    {
      text: 'The policy has "snapshots: required". Try again once the cause is gone, or make an exception for this CRD.',
    },
  ],
  example: {
    versions: [version('v1')],
    setUp: [setVersions(version('v1', {}, { served: false }))],
    request: { type: 'delete' },
    settings: { mode: 'warn' },
  },
};
