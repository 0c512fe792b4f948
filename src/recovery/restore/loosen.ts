/**
 * The API server lets an object live on under a schema that it fails, but refuses to create it, and may refuse to remove
 * its finalizers. For those objects the schema of one version is loosened, and put back afterwards. An annotation on the
 * CRD names that version meanwhile, so that a later run can finish what an interrupted one began.
 */

import type { Api } from '../../client/api.ts';
import { hasCode, ifFound } from '../../client/errors.ts';
import { requireApprover } from '../../cluster/approved.ts';
import { type CrdEdit, changeCrd } from '../../cluster/change-crd.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { findVersion } from '../../kube/crd.ts';
import { jsonEqual } from '../../kube/json.ts';
import type { Crd, CrdVersion, Schema } from '../../kube/types.ts';
import { rewriteVersion } from '../../schema/rewrite.ts';
import { LOOSENED_ANNOTATION } from '../copy/format.ts';
import { creatableSpec } from './legacy.ts';

/** Time for the API server to take up a new schema, or for a webhook's cache to see a new object. */
export const CATCH_UP_MS = 1000;

type Loosening = (version: CrdVersion) => CrdVersion;

/** The gentler first. Only a value of the wrong type, or a list whose keys repeat or are missing, needs the second. */
export const LOOSENINGS: Loosening[] = [
  (version) => rewriteVersion(version, withoutValidations),
  (version) => ({
    ...version,
    schema: { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } },
    selectableFields: undefined,
  }),
];

const RULES = 'x-kubernetes-validations';

/**
 * A CEL rule that compares with `oldSelf` may forbid adding a field, and so refuse the very value that an update lost.
 * Every other validation stays, because that value may really be at odds with an edit made since.
 */
export function withoutTransitionRules(version: CrdVersion): CrdVersion {
  return rewriteVersion(version, ({ [RULES]: rules = [], ...node }) => {
    const kept = rules.filter(({ rule }) => !/\boldSelf\b/.test(rule));
    return { ...node, ...(kept.length > 0 && { [RULES]: kept }) };
  });
}

export function hasTransitionRules(version: CrdVersion): boolean {
  return !jsonEqual(version, withoutTransitionRules(version));
}

/** The keywords that say how an object is pruned, defaulted and merged. */
const STRUCTURE =
  /^(type|default|nullable|properties|items|additionalProperties|x-kubernetes-(list-.*|map-type|int-or-string|embedded-resource|preserve-unknown-fields))$/;

function withoutValidations(node: Schema): Schema {
  const loose: Schema = Object.fromEntries(Object.entries(node).filter(([keyword]) => STRUCTURE.test(keyword)));
  const { items, 'x-kubernetes-list-map-keys': keys } = node;
  if (!items || !keys) return loose;
  // The API server insists that each key of a list is required, unless it has a default.
  const required = keys.filter((key) => items.properties?.[key]?.default === undefined);
  return { ...loose, items: { ...items, required } };
}

/** Whether the CRD's schema refused a write, as opposed to a webhook or an admission policy. */
export function isSchemaRefusal(error: unknown): boolean {
  if (!hasCode(error, 422) || error.message.startsWith('admission webhook')) return false;
  return (error.status.details?.causes ?? []).some(({ field }) => field);
}

export function isLoosened({ metadata }: Crd): boolean {
  return metadata.annotations?.[LOOSENED_ANNOTATION] !== undefined;
}

/** Only the schema that the objects lived under is loosened. One that has changed since was meant to refuse them. */
export function mayLoosen(live: Crd, saved: Crd, version: string): boolean {
  const schemaOf = (crd: Crd): unknown => versionOf(crd, version).schema;
  return isLoosened(live) || jsonEqual(schemaOf(live), schemaOf(saved));
}

export async function loosenSchema(api: Api, saved: Crd, version: string, loosening: Loosening): Promise<void> {
  // Putting the schema back may need an approval, and must not be found impossible only then.
  await requireApprover(api, saved.metadata.name);
  await setVersion(api, saved, loosening(versionOf(saved, version)), version);
}

/** Puts the saved schema back, if the CRD is there and loosened. */
export async function tightenSchema(api: Api, saved: Crd): Promise<void> {
  const { name } = saved.metadata;
  const version = (await findExactCrd(api, name))?.metadata.annotations?.[LOOSENED_ANNOTATION];
  if (version !== undefined) await ifFound(setVersion(api, saved, versionOf(saved, version), null));
}

function versionOf(crd: Crd, name: string): CrdVersion {
  const version = findVersion({ ...crd, spec: creatableSpec(crd.spec) }, name);
  if (!version) throw new Error(`the copy of ${crd.metadata.name} has no version ${name}`);
  return version;
}

function setVersion(api: Api, saved: Crd, wanted: CrdVersion, mark: string | null): Promise<void> {
  const { name, schema, selectableFields } = wanted;
  const edit = ({ spec }: Crd): CrdEdit => ({
    spec: { versions: spec.versions.map((one) => (one.name === name ? { ...one, schema, selectableFields } : one)) },
    annotations: { [LOOSENED_ANNOTATION]: mark },
  });
  return changeCrd(api, saved.metadata.name, edit, { approves: () => true });
}

/** Whether a killed run left `live` as a loosened form of `saved`. Another copy's schema must not be put in its place. */
export function isLoosenedFrom(live: Crd, saved: Crd): boolean {
  if (!isLoosened(live)) return false;
  return saved.spec.versions.every((version) => {
    const schema = findVersion(live, version.name)?.schema;
    const forms = [version, ...[...LOOSENINGS, withoutTransitionRules].map((loosen) => loosen(version))];
    return forms.some((form) => jsonEqual(form.schema, schema));
  });
}
