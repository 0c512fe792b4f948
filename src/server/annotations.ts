import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { sharedRevision } from '../cluster/revision.ts';
import { conversionService } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import { MIGRATED_WRITERS_ANNOTATION } from '../kube/migrated-writers.ts';
import { STORAGE_RECORD_ANNOTATION, USED_APPROVALS_ANNOTATION } from '../kube/names.ts';
import { isManagedByHelm } from '../kube/ownership.ts';
import { nextServedSince, SERVED_SINCE_ANNOTATION } from '../kube/served-since.ts';
import type { Crd, Update } from '../kube/types.ts';
import { nextUsedApprovals } from '../verdict/approval.ts';
import type { Route } from './app.ts';
import { nextStorageRecord } from './record-storage.ts';
import { ADMIT, type AdmissionResponse, annotate, type WantedAnnotations } from './response.ts';
import { type AdmissionRequest, readCrdReview } from './review.ts';

/**
 * Keeps the annotations in which the server remembers things about a CRD. What a client writes there is replaced.
 *
 * It also has `validate` judge an update that only moves the conversion webhook to another Service. That has to fail
 * open, and a webhook of its own would make the API server convert every updated CRD for CEL once more.
 */
export function annotationsRoute(api: Api, validate: Route<Crd>, log: Logger): Route<Crd> {
  // A provider's upgrade switches the storage version of hundreds of CRDs at once.
  const revisionNow = sharedRevision(api);
  return {
    path: '/mutate/storage-record',
    read: readCrdReview,
    failsOpen: true,
    async handle(call): Promise<AdmissionResponse> {
      if (call.request.operation !== 'UPDATE') return ADMIT;
      const update = updateIn(call.request);
      const verdict = onlyMovesConversion(update)
        ? await validate.handle({ ...call, request: { ...call.request, object: update.after } })
        : ADMIT;
      if (!verdict.allowed) return verdict;
      const { record, warnings } = await nextStorageRecord(revisionNow, update, call, log);
      const wanted = { [STORAGE_RECORD_ANNOTATION]: record, ...otherAnnotations(update, Date.now()) };
      const patch = annotate(update.after.metadata, wanted);
      return { ...verdict, ...patch, warnings: [...(verdict.warnings ?? []), ...warnings] };
    },
  };
}

/** The API server has yet to discard the part of the CRD that this endpoint does not write. */
function updateIn({ subResource, oldObject: before, object }: AdmissionRequest<Crd>): Update {
  const after = subResource === 'status' ? { ...object, spec: before.spec } : { ...object, status: before.status };
  return { type: 'update', before, after };
}

function otherAnnotations(update: Update, now: number): WantedAnnotations {
  const { before, after } = update;
  const writersOn = ({ metadata }: Crd): string | undefined => metadata.annotations?.[MIGRATED_WRITERS_ANNOTATION];
  return {
    // `migrate` writes this note itself, so it may change. A `kubectl replace` must not drop it.
    [MIGRATED_WRITERS_ANNOTATION]: writersOn(after) ?? writersOn(before),
    [SERVED_SINCE_ANNOTATION]: isManagedByHelm(after.metadata) ? nextServedSince(before, after, now) : undefined,
    [USED_APPROVALS_ANNOTATION]: nextUsedApprovals(update, now),
  };
}

/** With any other change to how objects are read, the validating webhook judges the whole update. */
function onlyMovesConversion({ before, after }: Update): boolean {
  const reading = ({ spec }: Crd): unknown => [spec.versions, spec.preserveUnknownFields, spec.conversion?.strategy];
  return !jsonEqual(conversionService(before), conversionService(after)) && jsonEqual(reading(before), reading(after));
}
