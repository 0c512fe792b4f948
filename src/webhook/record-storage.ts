import type { Logger } from 'pino';
import type { VerifyCrd } from '../cluster/known-crds.ts';
import { storageVersion } from '../kube/crd.ts';
import { STORAGE_RECORD_ANNOTATION } from '../kube/names.ts';
import { nextStorageRecord, readStorageRecord } from '../kube/storage-record.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { ObjectSource } from '../verdict/source.ts';
import type { Route } from './app.ts';
import { ADMIT, type AdmissionResponse, annotate } from './response.ts';
import { readCrdReview } from './review.ts';

/** Notes when the storage version changes, and puts the note back when an update would drop or alter it. */
export function recordStorageRoute(source: ObjectSource, verify: VerifyCrd, log: Logger): Route<Crd> {
  async function nextRecord(before: Crd, after: Crd, signal: AbortSignal): Promise<string | undefined> {
    try {
      await verify(before, signal);
      const { resourceVersion } = await source.count(before, signal);
      if (!resourceVersion) throw new Error('its objects could not be read');
      return JSON.stringify(nextStorageRecord({ type: 'update', before, after }, resourceVersion));
    } catch (error) {
      log.warn({ crd: before.metadata.name, problem: messageOf(error) }, 'a storage version change was not recorded');
      return undefined;
    }
  }

  return {
    path: '/mutate/storage-record',
    read: readCrdReview,
    failsOpen: true,
    async handle({ request, signal }): Promise<AdmissionResponse> {
      const { operation, oldObject: before, object: after } = request;
      if (operation !== 'UPDATE') return ADMIT;
      if (storageVersion(before) !== storageVersion(after)) {
        return annotate(after.metadata, STORAGE_RECORD_ANNOTATION, await nextRecord(before, after, signal));
      }
      const kept = readStorageRecord(before) && before.metadata.annotations?.[STORAGE_RECORD_ANNOTATION];
      return kept ? annotate(after.metadata, STORAGE_RECORD_ANNOTATION, kept) : ADMIT;
    },
  };
}
