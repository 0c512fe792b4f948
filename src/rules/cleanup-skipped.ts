import { skipsCleanup } from '../kube/change.ts';
import type { Rule } from './rule.ts';

export const cleanupSkipped: Rule = {
  id: 'cleanup-skipped',
  concerns: (change) => (change.type === 'update' && skipsCleanup(change) ? [{ needs: 'count', risks: [{}] }] : []),
};
