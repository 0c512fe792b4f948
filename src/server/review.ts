import { Ajv, type ValidateFunction } from 'ajv';
import type { Secret } from '../helm/release.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import type { User } from '../verdict/policy/policy.ts';

export interface AdmissionRequest<T> {
  uid: string;
  operation: 'CREATE' | 'UPDATE' | 'DELETE';
  subResource?: string;
  userInfo: User;
  dryRun?: boolean;
  options?: { fieldManager?: string } | null;
  /** Null on a delete. */
  object: T;
  /** Null on a create. */
  oldObject: T;
}

/** Fastify answers with `statusCode`. */
class MalformedReview extends Error {
  readonly statusCode = 400;
}

const text = { type: 'string' };
const flag = { type: 'boolean' };
const list = (items: object): object => ({ type: ['array', 'null'], items });
const texts = { type: ['object', 'null'], additionalProperties: text };
const record = (properties: object, ...required: string[]): object => ({ type: 'object', properties, required });
const label = { type: 'string', maxLength: 63, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' };
const domain = { type: 'string', maxLength: 253, pattern: '^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$' };

/** Only what the server itself relies on, and never more than the API server demands of a CRD. */
const CRD = record(
  {
    metadata: record({ name: domain, uid: text, annotations: texts, labels: texts, finalizers: list(text) }, 'name'),
    spec: record(
      {
        group: domain,
        names: record({ plural: label, kind: { type: 'string', maxLength: 63 } }, 'plural', 'kind'),
        versions: {
          type: 'array',
          items: record({ name: label, served: flag, storage: flag }, 'name', 'served', 'storage'),
          contains: record({ storage: { const: true } }),
        },
      },
      'group',
      'names',
      'versions',
    ),
    status: record({ storedVersions: list(text), conditions: list(record({ type: text, status: text })) }),
  },
  'metadata',
  'spec',
);

const SECRET = record({ metadata: record({ name: text, labels: texts }), type: text, data: texts }, 'metadata');

const NAMESPACE = record({ metadata: record({ name: label, annotations: texts }, 'name') }, 'metadata');

const ajv = new Ajv({ meta: false, validateSchema: false, allowUnionTypes: true, code: { optimize: false } });

const isReview = ajv.compile<{ request: AdmissionRequest<unknown> }>(
  record(
    {
      apiVersion: { const: 'admission.k8s.io/v1' },
      kind: { const: 'AdmissionReview' },
      request: record(
        {
          uid: { type: 'string', minLength: 1, maxLength: 128 },
          operation: { enum: ['CREATE', 'UPDATE', 'DELETE'] },
          subResource: { type: 'string', maxLength: 63 },
          userInfo: record({ username: text, groups: list(text) }),
          dryRun: flag,
        },
        'uid',
        'operation',
        'userInfo',
      ),
    },
    'apiVersion',
    'kind',
    'request',
  ),
);

export const readCrdReview = reader(ajv.compile<Crd>(CRD));
export const readSecretReview = reader(ajv.compile<Secret>(SECRET));
export const readNamespaceReview = reader(ajv.compile<KubeObject>(NAMESPACE));

function reader<T>(isObject: ValidateFunction<T>): (body: unknown) => AdmissionRequest<T> {
  return (body) => {
    if (!isReview(body)) throw malformed(isReview, 'review');
    const { request } = body;
    if (request.operation !== 'DELETE' && !isObject(request.object)) throw malformed(isObject, 'object');
    if (request.operation !== 'CREATE' && !isObject(request.oldObject)) throw malformed(isObject, 'oldObject');
    return request as AdmissionRequest<T>;
  };
}

function malformed({ errors }: ValidateFunction, dataVar: string): Error {
  return new MalformedReview(`not an admission.k8s.io/v1 review: ${ajv.errorsText(errors, { dataVar }).slice(0, 300)}`);
}
