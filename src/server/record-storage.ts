import type { Logger } from 'pino';
import { storedVersions } from '../kube/crd.ts';
import { STORAGE_RECORD_ANNOTATION } from '../kube/names.ts';
import { changesStorage, recordOfChange, settledRecord } from '../kube/storage-record.ts';
import { clip, oneLine } from '../kube/text.ts';
import type { Crd, Update } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Call } from './call.ts';
import type { AdmissionRequest } from './review.ts';

export interface NextRecord {
  /** The annotation's value, or undefined for none. */
  record?: string;
  warnings: string[];
}

/** The storage record as it must be after the update. A change of the storage version notes the present revision. */
export async function nextStorageRecord(
  revisionNow: (signal: AbortSignal) => Promise<string>,
  update: Update,
  call: Call<Crd>,
  log: Logger,
): Promise<NextRecord> {
  if (!changesStorage(update)) return { record: keptRecord(call.request), warnings: [] };
  const { name, resourceVersion = '0' } = update.before.metadata;
  const recordAt = (revision: string): string => JSON.stringify(recordOfChange(update, revision, Date.now()));
  // A late answer is dropped with its record, and on a busy cluster the review may have waited long to get here.
  const patience = AbortSignal.timeout(Math.max(0, Math.floor((call.deadline - Date.now()) / 2)));
  try {
    return { record: recordAt(await revisionNow(patience)), warnings: [] };
  } catch (error) {
    const problem = clip(oneLine(messageOf(error)), 100);
    log.warn({ crd: name, problem }, 'a storage version change was recorded only in part');
    const warning = `the new storage version of ${name} is recorded only in part (${problem}): run "crd-keeper migrate" before trimming storedVersions [objects-unmigrated]`;
    return { record: recordAt(resourceVersion), warnings: [warning] };
  }
}

/** The annotation after an update that leaves the storage version alone. */
function keptRecord({ subResource, oldObject, object }: AdmissionRequest<Crd>): string | undefined {
  const [was, sent] = [oldObject, object].map(({ metadata }) => metadata.annotations?.[STORAGE_RECORD_ANNOTATION]);
  const editsThroughStatus = subResource === 'status' && sent !== was;
  if (editsThroughStatus || storedVersions(oldObject).length === 1) return was;
  return JSON.stringify(settledRecord(oldObject));
}
