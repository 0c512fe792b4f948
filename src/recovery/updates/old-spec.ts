import { findVersion, storageVersion, usesConversionWebhook } from '../../kube/crd.ts';
import { jsonEqual, own } from '../../kube/json.ts';
import type { Crd, CrdSpec, CrdVersion, Schema } from '../../kube/types.ts';
import { withRoot } from '../../schema/rewrite.ts';
import { keptItems, keptOthers, mapValues, RESOURCE_FIELDS } from '../../schema/structure.ts';
import { creatableSpec } from '../restore/legacy.ts';

const KEEPS_UNKNOWN = 'x-kubernetes-preserve-unknown-fields';

/** The live spec with the saved versions put back. Versions added since stay, as clients and objects may use them. */
export function oldSpec(saved: Crd, live: Crd): CrdSpec {
  const { versions, conversion: savedConversion } = live.spec.preserveUnknownFields
    ? saved.spec
    : creatableSpec(saved.spec);
  // A live conversion webhook has the address and the certificate that work now.
  const conversion = usesConversionWebhook(live) ? live.spec.conversion : savedConversion;
  const old = versions.map((version) => ({
    ...version,
    served: version.served || (findVersion(live, version.name)?.served ?? false),
  }));
  const added = live.spec.versions.filter(({ name }) => !findVersion(saved, name));
  const stored = old.find(({ storage }) => storage);
  // With no webhook, a write through a version erases the stored fields that it lacks.
  const erasesNothing = (version: CrdVersion): CrdVersion => {
    const isNewlyServed = version.served && !findVersion(saved, version.name)?.served;
    if (!isNewlyServed || conversion?.strategy === 'Webhook') return version;
    return withRoot(version, (root) => widenRoot(root, schemaOf(stored)));
  };
  const all = [...old, ...added.map((version) => ({ ...version, storage: false }))];
  return { ...live.spec, versions: all.map(erasesNothing), conversion };
}

function schemaOf(version?: CrdVersion): Schema | undefined {
  return version?.schema?.openAPIV3Schema;
}

/** `spec`, made wide enough for everything that the live CRD lets objects hold as well. */
export function widenedSpec(spec: CrdSpec, live: Crd): CrdSpec {
  const versions = spec.versions.map((version) => {
    const passesStoredFields = (version.storage || version.served) && spec.conversion?.strategy !== 'Webhook';
    const names = [version.name, ...(passesStoredFields ? [storageVersion(live)] : [])];
    const liveRoots = names.map((name) => schemaOf(findVersion(live, name)));
    return withRoot(version, (root) => liveRoots.reduce(widenRoot, root));
  });
  return { ...spec, versions };
}

function widenRoot(old: Schema, live: Schema | undefined): Schema {
  if (!live) return old;
  // The API server never prunes these, and allows only some schemas for them.
  const fixed = Object.entries(old.properties ?? {}).filter(([key]) => RESOURCE_FIELDS.includes(key));
  const wide = widenFields(old, live);
  return fixed.length > 0 ? { ...wide, properties: { ...wide.properties, ...Object.fromEntries(fixed) } } : wide;
}

function widen(old: Schema, live: Schema | undefined): Schema {
  if (!live || jsonEqual(old, live)) return old;
  const wide: Schema = { ...old, ...(live.nullable && { nullable: true }) };
  const isScalar = (schema: Schema): boolean =>
    Boolean(schema['x-kubernetes-int-or-string']) || !['object', 'array', undefined].includes(schema.type);
  // Nothing prunes a scalar, whatever its type.
  if (isScalar(old) && isScalar(live)) return wide;
  if (old.type === 'object' && live.type === 'object') return widenFields(wide, live);
  if (old.type === 'array' && live.type === 'array') return { ...wide, items: widen(keptItems(old), keptItems(live)) };
  return { description: old.description, nullable: wide.nullable, [KEEPS_UNKNOWN]: true };
}

function widenFields(old: Schema, live: Schema): Schema {
  const values = mapValues(old);
  if (values) {
    const others = [keptOthers(live), ...Object.values(live.properties ?? {})];
    return { ...old, additionalProperties: others.reduce<Schema>(widen, values) };
  }
  const fields = Object.entries(old.properties ?? {}).map(([key, field]) => [
    key,
    widen(field, own(live.properties, key) ?? keptOthers(live)),
  ]);
  // A field that the old schema keeps whole must not be declared, since that would prune inside it.
  const properties = { ...(!keptOthers(old) && live.properties), ...Object.fromEntries(fields) };
  return {
    ...old,
    ...(Object.keys(properties).length > 0 && { properties }),
    // A schema cannot have both `properties` and `additionalProperties`.
    ...(keptOthers(live) && { [KEEPS_UNKNOWN]: true }),
  };
}
