export type Json = null | boolean | number | string | Json[] | JsonObject;
export interface JsonObject {
  [key: string]: Json;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: JsonObject;
  subresource?: string;
}

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ObjectMeta {
  name: string;
  generateName?: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: OwnerReference[];
  managedFields?: ManagedFieldsEntry[];
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export interface ValidationRule {
  rule: string;
  message?: string;
  messageExpression?: string;
  reason?: string;
  fieldPath?: string;
  optionalOldSelf?: boolean;
}

/** A node of a structural schema. */
export interface Schema {
  type?: string;
  format?: string;
  /** Not a keyword. The engine sets it where only newer API servers check `format`, and this one does. */
  enforcedFormat?: string;
  /** Nor is this. It is set where this API server refuses every number, because of a bound that does not fit. */
  refusesNumbers?: boolean;
  title?: string;
  description?: string;
  example?: Json;
  externalDocs?: JsonObject;
  nullable?: boolean;
  default?: Json;
  enum?: Json[];
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: boolean;
  exclusiveMaximum?: boolean;
  multipleOf?: number;
  minLength?: number;
  maxLength?: number;
  pattern?: string;
  minItems?: number;
  maxItems?: number;
  uniqueItems?: boolean;
  minProperties?: number;
  maxProperties?: number;
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  items?: Schema;
  allOf?: Schema[];
  anyOf?: Schema[];
  oneOf?: Schema[];
  not?: Schema;
  'x-kubernetes-preserve-unknown-fields'?: boolean;
  'x-kubernetes-embedded-resource'?: boolean;
  'x-kubernetes-int-or-string'?: boolean;
  'x-kubernetes-list-type'?: string;
  'x-kubernetes-list-map-keys'?: string[];
  'x-kubernetes-map-type'?: string;
  'x-kubernetes-validations'?: ValidationRule[];
}

export interface CrdVersion {
  name: string;
  served: boolean;
  storage: boolean;
  deprecated?: boolean;
  deprecationWarning?: string;
  schema?: { openAPIV3Schema?: Schema };
  subresources?: {
    status?: JsonObject;
    scale?: { specReplicasPath: string; statusReplicasPath: string; labelSelectorPath?: string };
  };
  selectableFields?: { jsonPath: string }[];
}

export interface ServiceReference {
  namespace: string;
  name: string;
  path?: string;
  port?: number;
}

export interface CrdSpec {
  group: string;
  scope: 'Namespaced' | 'Cluster';
  names: { plural: string; kind: string; singular?: string; listKind?: string; shortNames?: string[] };
  versions: CrdVersion[];
  conversion?: {
    strategy: 'None' | 'Webhook';
    webhook?: {
      conversionReviewVersions?: string[];
      clientConfig?: { url?: string; service?: ServiceReference; caBundle?: string };
    };
  };
  /** Only true on a CRD that was created through the retired v1beta1 API. */
  preserveUnknownFields?: boolean;
}

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
}

export interface Crd {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  spec: CrdSpec;
  status?: {
    conditions?: Condition[] | null;
    storedVersions?: string[] | null;
    acceptedNames?: { plural?: string; kind?: string };
  };
}

export type Change = { type: 'delete'; before: Crd } | Update;
export interface Update {
  type: 'update';
  before: Crd;
  after: Crd;
  /** The minor version of the API server, such as 32. Some releases validate objects differently. */
  kubernetes?: number;
}
