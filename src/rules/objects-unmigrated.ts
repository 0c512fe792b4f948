import type { Check, Hit, LastWrite } from '../impact/check.ts';
import { trimmedVersions } from '../kube/change.ts';
import { findVersion, storageVersion, storedVersions } from '../kube/crd.ts';
import { inFlightUntil, lastChanged, switchesAround } from '../kube/late-writes.ts';
import {
  changesStorage,
  isRecorded,
  possiblyStoredAt,
  type StorageSwitch,
  storageHistory,
  storageSwitches,
} from '../kube/storage-record.ts';
import type { Change, ObjectMeta, Update } from '../kube/types.ts';
import { NOT_STORED, setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';
import { migrateFirst } from './wording.ts';

const id = 'objects-unmigrated';
const UNRECORDED = 'could not be recorded';
const NO_RECORD = 'there is no record to tell';
const IN_FLIGHT = 'the last write may have been in flight when the storage version changed';

export const objectsUnmigrated: Rule<typeof id> = {
  id,
  default: 'deny',
  losesData: true,
  summary: '`status.storedVersions` or the CRD drops a version at which objects are or may be stored',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    // The API server does not validate the list, so it may hold names that are no version at all.
    const trimmed = trimmedVersions(change).filter((name) => findVersion(change.before, name));
    if (trimmed.length > 0) return [checkOf(change, trimmed, 'trim')];
    const removed = removedOnceStored(change);
    return removed.length > 0 ? [checkOf(change, removed, 'removal')] : [];
  },
  sentence({ change, crd, version, objects, reason, would }): string {
    if (reason === UNRECORDED) {
      return `the new storage version of ${crd} ${UNRECORDED}, since crd-keeper's mutating webhook did not answer: run "crd-keeper migrate" before trimming ${version} from storedVersions`;
    }
    const where = reason ? `that may still be stored at ${version}; ${reason}` : `still stored at ${version}`;
    return change.type === 'update' && trimmedVersions(change).length > 0
      ? `trimming the storedVersions of ${crd} ${would} disown ${objects} ${where}`
      : `removing ${version} from ${crd} ${would} make every list fail on ${objects} ${where}`;
  },
  advice: (facts) => [migrateFirst(facts)],
  example: {
    versions: [version('v1')],
    object: {},
    setUp: [setVersions(version('v2'), version('v1', {}, NOT_STORED))],
    request: { type: 'patch', subresource: 'status', patch: { status: { storedVersions: ['v2'] } } },
  },
};

/** The removed versions that the record names, although `storedVersions` no longer does. */
function removedOnceStored({ before, after }: Update): string[] {
  const recorded = new Set(storageHistory(before).flatMap(({ versions }) => versions));
  return [...recorded].filter(
    (name) => findVersion(before, name) && !findVersion(after, name) && !storedVersions(before).includes(name),
  );
}

/**
 * A trim harms nothing by itself, and other migrators cannot clear up an object that a controller changed just after
 * the switch. So such an object is only a warning to the trim, and stops the removal.
 */
function checkOf({ before }: Update, dropped: string[], step: 'trim' | 'removal'): Check<typeof id> {
  const droppedAmong = (versions: string[]): string[] => dropped.filter((name) => versions.includes(name));
  const leavesDropped = ({ from }: StorageSwitch): boolean => droppedAmong(from).length > 0;
  const [storedAt, around] = [possiblyStoredAt(before), switchesAround(before)];

  const recordedHits = (metadata: ObjectMeta): Hit<typeof id>[] => {
    const possible = storedAt(metadata.resourceVersion);
    const lost = possible.filter((name) => dropped.includes(name));
    if (lost.length === 0) return [];
    const mayBeElsewhere = around(metadata).some(({ from }) => droppedAmong(from).length < from.length);
    const reason = lost.length < possible.length ? NO_RECORD : mayBeElsewhere && IN_FLIGHT;
    return [{ rule: id, version: lost.join(' or '), ...(reason && { reason }) }];
  };
  const lateHits = (metadata: ObjectMeta, lastWrite: LastWrite): Hit<typeof id>[] => {
    const crossed = around(metadata).filter(leavesDropped);
    if (crossed.length === 0 || lastWrite === 'rewrote') return [];
    const beganEarlier =
      lastWrite === 'changed' && crossed.some(({ time }) => lastChanged(metadata) <= Date.parse(time));
    const version = droppedAmong(crossed.flatMap(({ from }) => from)).join(' or ');
    return [{ rule: id, version, reason: IN_FLIGHT, ...(step === 'trim' && !beganEarlier && { unproven: true }) }];
  };
  return {
    needs: 'metadata',
    risks: step === 'trim' ? [{ rule: id, version: dropped.join(' or ') }] : [],
    mayAlsoFind: [{ rule: id }],
    notBefore: inFlightUntil(storageSwitches(before).filter(leavesDropped)),
    needsLastWrite: (metadata) => recordedHits(metadata).length === 0 && around(metadata).some(leavesDropped),
    inspect(metadata, lastWrite = 'unknown'): Hit<typeof id>[] {
      const recorded = recordedHits(metadata);
      return recorded.length > 0 ? recorded : lateHits(metadata, lastWrite);
    },
  };
}

/** For a change that has been past the mutating webhooks, which fail open. It harms no object, so it counts none. */
export function unrecordedStorage(change: Change): (Hit<typeof id> & { count: 0; samples: [] })[] {
  if (change.type !== 'update' || !changesStorage(change) || isRecorded(change)) return [];
  const version = storageVersion(change.before);
  return [{ rule: id, version, reason: UNRECORDED, unproven: true, count: 0, samples: [] }];
}
