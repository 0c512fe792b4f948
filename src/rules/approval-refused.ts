import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { version } from './example.ts';
import type { Rule } from './rule.ts';

const OVERLONG = `update.${'0'.repeat(24)}.9999-01-01T00:00:00Z`;

/** It is raised by `decide`, and is fixed because it guards the approvals themselves. */
export const approvalRefused: Rule<'approval-refused'> = {
  id: 'approval-refused',
  default: 'deny',
  fixed: true,
  summary: 'the user may not set an approval, it is not a token, or it lasts longer than `approvals.maxAge`',
  sentence: ({ crd, reason }) => `the approval on ${crd} is refused: ${reason}`,
  advice: () => [],
  example: {
    versions: [version('v1')],
    request: { type: 'patch', patch: { metadata: { annotations: { [APPROVAL_ANNOTATION]: OVERLONG } } } },
  },
};
