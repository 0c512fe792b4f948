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

/** By key. An annotation whose value is undefined is removed. */
export type WantedAnnotations = Record<string, string | undefined>;

/** Admits the object with these annotations, and leaves its others alone. */
export function annotate({ annotations }: ObjectMeta, wanted: WantedAnnotations): AdmissionResponse {
  const edits = Object.entries(wanted)
    .filter(([key, value]) => annotations?.[key] !== value)
    .map(([key, value]) => {
      const path = `/metadata/annotations/${key.replaceAll('/', '~1')}`;
      return value === undefined ? { op: 'remove', path } : { op: 'add', path, value };
    });
  if (edits.length === 0) return ADMIT;
  const operations = annotations ? edits : [{ op: 'add', path: '/metadata/annotations', value: {} }, ...edits];
  return { ...ADMIT, patchType: 'JSONPatch', patch: Buffer.from(JSON.stringify(operations)).toString('base64') };
}
