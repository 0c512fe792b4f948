import type { Crd, CrdSpec, ObjectMeta } from '../types.ts';
import { conform, type Faults } from './conform.ts';
import { METADATA, SPEC } from './crd-shape.ts';
import { type Document, InputError } from './document.ts';
import { refuseTemplate } from './templates.ts';

const GROUP = 'apiextensions.k8s.io';
const API_VERSION = `${GROUP}/v1`;
const KIND = 'CustomResourceDefinition';
const TOP_LEVEL = ['apiVersion', 'kind', 'metadata', 'spec', 'status'];

const RETIRED =
  `${GROUP}/v1beta1 has not been served since Kubernetes 1.22: change apiVersion to ${API_VERSION}, list the versions ` +
  'in spec.versions, move validation (as schema), subresources and additionalPrinterColumns into each version, ' +
  'and give every field a type';

/** Also true of a document that is meant as a CRD and has a fault in its type, so that `toCrd` can name the fault. */
export function isCrd({ object: { apiVersion, kind } }: Document): boolean {
  if (typeof kind === 'string' && kind.endsWith('List')) return false;
  return kind === KIND || (typeof apiVersion === 'string' && apiVersion.startsWith(`${GROUP}/`));
}

/**
 * The CRD as the API server would store it, without status and with only the metadata that a manifest sets.
 * Fields that a CRD does not have are dropped, and their paths passed to `unknown`. Throws `InputError`.
 */
export function toCrd(document: Document, unknown: Faults['unknown'] = () => {}): Crd {
  const refuse = (cause: string): never => {
    throw new InputError(document, cause);
  };
  const { apiVersion, kind, metadata, spec } = document.object;
  if (apiVersion === `${GROUP}/v1beta1`) refuse(RETIRED);
  if (apiVersion !== API_VERSION || kind !== KIND) refuse(`a CRD needs apiVersion ${API_VERSION} and kind ${KIND}`);
  refuseTemplate(document);

  const mistyped: Faults['mistyped'] = (path, expected) => refuse(`${path} must be ${expected}`);
  const crd = {
    apiVersion: API_VERSION,
    kind: KIND,
    metadata: conform(metadata ?? {}, METADATA, 'metadata', { mistyped, unknown: () => {} }) as ObjectMeta,
    spec: conform(spec ?? {}, SPEC, 'spec', { mistyped, unknown }) as CrdSpec,
  };
  for (const key of Object.keys(document.object)) if (!TOP_LEVEL.includes(key)) unknown(key);
  const missing = findMissing(crd);
  if (missing) refuse(`the CRD has no ${missing}`);
  addDefaults(crd.spec);
  return crd;
}

/** What the type `Crd` promises. The API server refuses much more. */
function findMissing({ metadata, spec }: Crd): string | undefined {
  const required: [string, unknown][] = [
    ['metadata.name', metadata.name],
    ['spec.group', spec.group],
    ['spec.names.plural', spec.names?.plural],
    ['spec.names.kind', spec.names?.kind],
    ['spec.scope', spec.scope],
    ['spec.versions', spec.versions],
    ['name for one of spec.versions', spec.versions?.every(({ name }) => name)],
    ['version with storage: true', spec.versions?.some(({ storage }) => storage)],
  ];
  return required.find(([, value]) => !value)?.[0];
}

function addDefaults(spec: CrdSpec): void {
  spec.names.singular ??= spec.names.kind.toLowerCase();
  spec.names.listKind ??= `${spec.names.kind}List`;
  spec.conversion ??= { strategy: 'None' };
  const service = spec.conversion.webhook?.clientConfig?.service;
  if (service) service.port ??= 443;
  for (const version of spec.versions) {
    version.served ??= false;
    version.storage ??= false;
  }
}
