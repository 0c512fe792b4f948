import type { Check, Hit } from '../impact/check.ts';
import { trimmedVersions } from '../kube/change.ts';
import { findVersion, storageVersion } from '../kube/crd.ts';
import { changesStorage, isRecorded, possiblyStoredAt, storageHistory } from '../kube/storage-record.ts';
import type { Change } from '../kube/types.ts';
import { NOT_STORED, setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';
import { migrateFirst } from './wording.ts';

const id = 'objects-unmigrated';
const UNRECORDED = 'could not be recorded';

export const objectsUnmigrated: Rule<typeof id> = {
  id,
  default: 'deny',
  losesData: true,
  summary: '`status.storedVersions` drops a version at which objects are still stored',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    // The API server does not validate the list, so it may hold names that are no version at all.
    const trimmed = trimmedVersions(change).filter((name) => findVersion(change.before, name));
    if (trimmed.length === 0) return [];
    const storedAt = possiblyStoredAt(change.before);
    // The loss is proven only if every version at which an object may be stored is trimmed.
    const hitsAmong = (possible: string[]): Hit<typeof id>[] => {
      const lost = possible.filter((version) => trimmed.includes(version));
      if (lost.length === 0) return [];
      return [{ rule: id, version: lost.join(' or '), ...(lost.length < possible.length && { unproven: true }) }];
    };
    const possibleHits = storageHistory(change.before).flatMap(({ until }) => hitsAmong(storedAt(until)));
    const unproven = possibleHits.every((hit) => hit.unproven);
    const risks = [{ rule: id, version: trimmed.join(' or '), ...(unproven && { unproven }) } as const];
    return [{ needs: 'metadata', risks, inspect: ({ resourceVersion }) => hitsAmong(storedAt(resourceVersion)) }];
  },
  sentence({ crd, version, objects, unproven, reason, would }): string {
    if (reason === UNRECORDED) {
      return `the new storage version of ${crd} ${UNRECORDED}, since crd-keeper's mutating webhook did not answer: run "crd-keeper migrate" before trimming ${version} from storedVersions`;
    }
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

/** For a change that has been past the mutating webhooks, which fail open. It harms no object, so it counts none. */
export function unrecordedStorage(change: Change): (Hit<typeof id> & { count: 0; samples: [] })[] {
  if (change.type !== 'update' || !changesStorage(change) || isRecorded(change)) return [];
  const version = storageVersion(change.before);
  return [{ rule: id, version, reason: UNRECORDED, unproven: true, count: 0, samples: [] }];
}
