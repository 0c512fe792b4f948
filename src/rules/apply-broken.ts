import { findVersion } from '../kube/crd.ts';
import type { Concern, Rule } from './rule.ts';
import { writtenAt } from './written-at.ts';

export const applyBroken: Rule = {
  id: 'apply-broken',
  concerns(change): Concern[] {
    if (change.type !== 'update') return [];
    const names = change.before.spec.versions.map(({ name }) => name);
    const removed = names.filter((name) => !findVersion(change.after, name));
    return removed.length > 0 ? [writtenAt(removed)] : [];
  },
};
