import { trimmedVersions } from '../kube/change.ts';
import { possiblyStoredAt, readStorageRecord } from '../kube/storage-record.ts';
import type { Concern, Hit, Rule } from './rule.ts';

export const objectsUnmigrated: Rule = {
  id: 'objects-unmigrated',
  concerns(change): Concern[] {
    const trimmed = change.type === 'update' ? trimmedVersions(change) : [];
    if (trimmed.length === 0) return [];
    const risks = [{ version: trimmed.join(' or ') }];
    const record = readStorageRecord(change.before);
    if (!record) return [{ needs: 'count', risks, unproven: true }];

    // An object is provably lost if every version at which it may be stored is trimmed.
    return [false, true].map((unproven) => ({
      needs: 'metadata',
      unproven,
      risks: unproven ? [] : risks,
      test({ resourceVersion }): Hit[] {
        const possible = possiblyStoredAt(change.before, record, resourceVersion);
        const lost = possible.filter((version) => trimmed.includes(version));
        return lost.length > 0 && lost.length < possible.length === unproven ? [{ version: lost.join(' or ') }] : [];
      },
    }));
  },
};
