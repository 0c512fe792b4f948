import type { CrdVersion, JsonObject, Schema } from '../kube/types.ts';

/** A request about the example's CRD. */
export type ExampleRequest =
  | { type: 'delete' }
  /** A JSON merge patch. */
  | { type: 'patch'; patch: object; subresource?: 'status' }
  /** A Helm install of a chart that has the CRD, with these versions, in this folder. */
  | { type: 'helm'; folder: 'templates' | 'crds'; versions: CrdVersion[] };

/** A change that makes a rule fire. A test sends it to a real API server, through the chart's own webhooks. */
export interface Example {
  versions: CrdVersion[];
  /** The one object, which is created at the storage version. */
  object?: JsonObject;
  /** Requests that lead up to it. They are let through whatever they do. */
  setUp?: ExampleRequest[];
  request: ExampleRequest;
  /** Policy settings for this CRD. */
  settings?: object;
}

/** A served storage version whose `spec` has these fields. */
export function version(name: string, fields: Record<string, Schema> = {}, rest: Partial<CrdVersion> = {}): CrdVersion {
  const properties = { spec: { type: 'object', properties: fields }, status: { type: 'string' } };
  return { name, served: true, storage: true, schema: { openAPIV3Schema: { type: 'object', properties } }, ...rest };
}

export function setVersions(...versions: CrdVersion[]): ExampleRequest {
  return { type: 'patch', patch: { spec: { versions } } };
}

export const TEXT: Schema = { type: 'string' };
export const NOT_STORED = { storage: false };
export const NOT_SERVED = { storage: false, served: false };
