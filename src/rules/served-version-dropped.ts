import { findVersion, servedVersions } from '../kube/crd.ts';
import type { Concern, Rule } from './rule.ts';
import { writtenAt } from './written-at.ts';

export const servedVersionDropped: Rule = {
  id: 'served-version-dropped',
  concerns(change): Concern[] {
    if (change.type !== 'update') return [];
    const dropped = servedVersions(change.before).filter((name) => !findVersion(change.after, name)?.served);
    // Certain, because clients that only read leave no trace on the objects.
    return dropped.length > 0 ? [{ ...writtenAt(dropped), certain: true }] : [];
  },
};
