import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { currentRevision } from '../cluster/revision.ts';
import { storedVersions } from '../kube/crd.ts';
import { MIGRATED_WRITERS_ANNOTATION } from '../kube/migrated-writers.ts';
import { STORAGE_RECORD_ANNOTATION } from '../kube/names.ts';
import { changesStorage, recordOfChange, settledRecord } from '../kube/storage-record.ts';
import { clip, oneLine } from '../kube/text.ts';
import type { Crd, Update } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { Route } from './app.ts';
import type { Call } from './call.ts';
import { ADMIT, type AdmissionResponse, annotate, withPatchOf } from './response.ts';
import { type AdmissionRequest, readCrdReview } from './review.ts';

/** Notes when the storage version changes. What a client writes in the record is replaced. */
export function recordStorageRoute(api: Api, log: Logger): Route<Crd> {
  async function recordChange(update: Update, { deadline }: Call<Crd>): Promise<AdmissionResponse> {
    const { name, resourceVersion = '0' } = update.before.metadata;
    const recordAt = (revision: string): AdmissionResponse =>
      annotate(update.after.metadata, STORAGE_RECORD_ANNOTATION, JSON.stringify(recordOfChange(update, revision)));
    // A late answer is dropped with its record, and on a busy cluster the review may have waited long to get here.
    const patience = AbortSignal.timeout(Math.max(0, Math.floor((deadline - Date.now()) / 2)));
    try {
      return recordAt(await currentRevision(api, patience));
    } catch (error) {
      const problem = clip(oneLine(messageOf(error)), 100);
      log.warn({ crd: name, problem }, 'a storage version change was recorded only in part');
      const warning = `the new storage version of ${name} is recorded only in part (${problem}): run "crd-keeper migrate" before trimming storedVersions [objects-unmigrated]`;
      return { ...recordAt(resourceVersion), warnings: [warning] };
    }
  }

  return {
    path: '/mutate/storage-record',
    read: readCrdReview,
    failsOpen: true,
    async handle(call): Promise<AdmissionResponse> {
      const { operation, subResource, oldObject: before, object: after } = call.request;
      if (operation !== 'UPDATE') return ADMIT;
      const update: Update = { type: 'update', before, after };
      // The API server has yet to discard the spec that came with a write through /status.
      const response =
        subResource !== 'status' && changesStorage(update)
          ? await recordChange(update, call)
          : annotate(after.metadata, STORAGE_RECORD_ANNOTATION, keptRecord(call.request));
      return withPatchOf(response, keepMigratedWriters(update));
    },
  };
}

/** The annotation after an update that leaves the storage version alone. */
function keptRecord({ subResource, oldObject, object }: AdmissionRequest<Crd>): string | undefined {
  const [was, sent] = [oldObject, object].map(({ metadata }) => metadata.annotations?.[STORAGE_RECORD_ANNOTATION]);
  const editsThroughStatus = subResource === 'status' && sent !== was;
  if (editsThroughStatus || storedVersions(oldObject).length === 1) return was;
  return JSON.stringify(settledRecord(oldObject));
}

/** `migrate` writes that note itself, so it may change. A `kubectl replace` must not drop it. */
function keepMigratedWriters({ before, after }: Update): AdmissionResponse {
  const [was, sent] = [before, after].map(({ metadata }) => metadata.annotations?.[MIGRATED_WRITERS_ANNOTATION]);
  return annotate(after.metadata, MIGRATED_WRITERS_ANNOTATION, sent ?? was);
}
