import { clip } from '../kube/text.ts';
import { setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';

export const STILL_BEING_MADE = 'it is still being made';

/** It is raised by `decide`. The policy key `snapshots` says whether it denies. Only an approval of its own lifts it. */
export const snapshotFailed: Rule<'snapshot-failed'> = {
  id: 'snapshot-failed',
  default: 'warn',
  fixed: true,
  summary:
    'a change that loses data could not be saved first. Unless the policy sets `snapshots`, it denies an approved or waived loss',
  sentence({ crd, reason = '' }): string {
    if (reason.startsWith(STILL_BEING_MADE)) return `there is no snapshot of ${crd} to undo from yet: ${reason}`;
    return `no snapshot of ${crd} was taken, so there is nothing to undo this change from: ${clip(reason, 400)}`;
  },
  advice: () => [
    {
      text: 'Try again once the cause is gone, or give this CRD an exception with "snapshots: best-effort".',
    },
  ],
  example: {
    versions: [version('v1')],
    setUp: [setVersions(version('v1', {}, { served: false }))],
    request: { type: 'delete' },
    settings: { mode: 'warn' },
  },
};
