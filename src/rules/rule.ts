import type { Concern } from '../impact/concern.ts';
import type { Change } from '../kube/types.ts';

export type * from '../impact/concern.ts';

export type Action = 'deny' | 'warn' | 'ignore';

export const DEFAULT_ACTIONS = {
  'objects-deleted': 'deny',
  'cleanup-skipped': 'deny',
  'served-version-dropped': 'deny',
  'fields-pruned': 'deny',
  'objects-stuck': 'deny',
  'apply-broken': 'deny',
  'objects-unmigrated': 'deny',
  'check-incomplete': 'deny',
  'objects-invalid': 'warn',
  'minor-fields-pruned': 'warn',
  'conversion-unreachable': 'warn',
  'not-evaluated': 'warn',
} as const satisfies Record<string, Action>;

export type RuleId = keyof typeof DEFAULT_ACTIONS;

export interface Rule {
  id: RuleId;
  /** Pure and cheap: it runs on the thread that answers reviews. */
  concerns(change: Change): Concern[];
}
