import type { Check, Hit } from '../impact/check.ts';
import { trimmedVersions } from '../kube/change.ts';
import { findVersion } from '../kube/crd.ts';
import { possiblyStoredAt, readStorageRecord } from '../kube/storage-record.ts';
import type { ObjectMeta } from '../kube/types.ts';
import { NOT_STORED, setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';
import { migrateFirst } from './wording.ts';

const id = 'objects-unmigrated';

export const objectsUnmigrated: Rule<typeof id> = {
  id,
  default: 'deny',
  summary: '`status.storedVersions` drops a version at which objects are still stored',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    // The API server does not validate the list, so it may hold names that are no version at all.
    const trimmed = trimmedVersions(change).filter((name) => findVersion(change.before, name));
    if (trimmed.length === 0) return [];
    const risk = { rule: id, version: trimmed.join(' or ') } as const;
    const record = readStorageRecord(change.before);
    if (!record) return [{ needs: 'count', risks: [{ ...risk, unproven: true }] }];

    const inspect = ({ resourceVersion }: ObjectMeta): Hit<typeof id>[] => {
      const possible = possiblyStoredAt(change.before, record, resourceVersion);
      const lost = possible.filter((version) => trimmed.includes(version));
      if (lost.length === 0) return [];
      // The loss is proven only if every version at which the object may be stored is trimmed.
      return [{ rule: id, version: lost.join(' or '), ...(lost.length < possible.length && { unproven: true }) }];
    };
    return [{ needs: 'metadata', risks: [risk], inspect }];
  },
  sentence({ crd, version, objects, unproven, would }): string {
    const where = unproven
      ? `that may still be stored at ${version}; there is no record to tell`
      : `still stored at ${version}`;
    return `trimming the storedVersions of ${crd} ${would} disown ${objects} ${where}`;
  },
  advice: (facts) => [migrateFirst(facts)],
  example: {
    versions: [version('v1')],
    object: {},
    setUp: [setVersions(version('v2'), version('v1', {}, NOT_STORED))],
    request: { type: 'patch', subresource: 'status', patch: { status: { storedVersions: ['v2'] } } },
  },
};
