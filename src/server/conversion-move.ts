import { conversionService } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import type { Crd } from '../kube/types.ts';
import type { Route } from './app.ts';
import type { AdmissionResponse } from './response.ts';

/**
 * Has a mutating route also judge an update that only moves the conversion webhook to another Service. That has to
 * fail open, and a webhook of its own would make the API server convert every updated CRD for CEL once more.
 */
export function withConversionMoves(mutate: Route<Crd>, validate: Route<Crd>): Route<Crd> {
  return {
    ...mutate,
    async handle(call): Promise<AdmissionResponse> {
      const { operation, oldObject, object } = call.request;
      if (operation !== 'UPDATE' || !onlyMovesConversion(oldObject, object)) return mutate.handle(call);
      // The API server has yet to discard the status that the client sent.
      const request = { ...call.request, object: { ...object, status: oldObject.status } };
      const verdict = await validate.handle({ ...call, request });
      return verdict.allowed ? { ...verdict, ...(await mutate.handle(call)) } : verdict;
    },
  };
}

/** With any other change to how objects are read, the validating webhook judges the whole update. */
function onlyMovesConversion(before: Crd, after: Crd): boolean {
  const [from, to] = [conversionService(before), conversionService(after)];
  const reading = ({ spec }: Crd): unknown => [spec.versions, spec.preserveUnknownFields, spec.conversion?.strategy];
  return !jsonEqual(from, to) && jsonEqual(reading(before), reading(after));
}
