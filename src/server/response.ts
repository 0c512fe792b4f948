import type { StatusCause } from '../kube/causes.ts';
import type { ObjectMeta } from '../kube/types.ts';

export interface AdmissionResponse {
  allowed: boolean;
  status?: { code: number; reason: string; message: string; details?: { causes: StatusCause[] } };
  warnings?: string[];
  auditAnnotations?: Record<string, string>;
  patchType?: 'JSONPatch';
  patch?: string;
}

export const ADMIT: AdmissionResponse = { allowed: true };

/** Always 403: on 409 or 422, `kubectl apply --force` and others delete the CRD and create it again. */
export function deny(message: string, causes: StatusCause[]): AdmissionResponse {
  return { allowed: false, status: { code: 403, reason: 'Forbidden', message, details: { causes } } };
}

/** Admits the object with this annotation set, or without it if `value` is undefined. */
export function annotate({ annotations }: ObjectMeta, key: string, value: string | undefined): AdmissionResponse {
  if (annotations?.[key] === value) return ADMIT;
  const path = `/metadata/annotations/${key.replaceAll('/', '~1')}`;
  const operations = [
    ...(annotations ? [] : [{ op: 'add', path: '/metadata/annotations', value: {} }]),
    value === undefined ? { op: 'remove', path } : { op: 'add', path, value },
  ];
  return { ...ADMIT, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(operations)).toString('base64') };
}

/** One response that makes the changes of both. Each may start by adding the map of annotations, which is done once. */
export function withPatchOf(first: AdmissionResponse, second: AdmissionResponse): AdmissionResponse {
  if (!first.allowed || !second.patch) return first;
  const operationsOf = ({ patch }: AdmissionResponse): { path: string }[] =>
    patch ? JSON.parse(Buffer.from(patch, 'base64').toString()) : [];
  const earlier = operationsOf(first);
  const later = operationsOf(second).filter(({ path }) => !earlier.some((other) => other.path === path));
  const patch = Buffer.from(JSON.stringify([...earlier, ...later])).toString('base64');
  return { ...first, patchType: 'JSONPatch', patch };
}
