import type { CrdSpec, Schema } from '../../kube/types.ts';
import { rewriteSchema } from '../../schema/rewrite.ts';

const KEEP = { 'x-kubernetes-preserve-unknown-fields': true };

/** The API server refuses `preserveUnknownFields: true` on a create, so the schemas have to turn pruning off. */
export function creatableSpec({ preserveUnknownFields, ...spec }: CrdSpec): CrdSpec {
  if (!preserveUnknownFields) return spec;
  const versions = spec.versions.map((version) => ({
    ...version,
    schema: { openAPIV3Schema: unprunedRoot(version.schema?.openAPIV3Schema ?? {}) },
  }));
  return { ...spec, versions };
}

function unprunedRoot(schema: Schema): Schema {
  const root = rewriteSchema({ ...schema, type: 'object' }, unpruned);
  if (!root.properties?.metadata) return root;
  // Metadata is never pruned, and a schema may say nothing else about it.
  const names = Object.entries(root.properties.metadata.properties ?? {}).filter(([key]) =>
    ['name', 'generateName'].includes(key),
  );
  const metadata = { type: 'object', ...(names.length > 0 && { properties: Object.fromEntries(names) }) };
  return { ...root, properties: { ...root.properties, metadata } };
}

/** Pruning starts again at each declared field, so every level needs the flag. A scalar may not have it. */
function unpruned(schema: Schema): Schema {
  if (schema.type === 'array') return { ...schema, items: schema.items ?? KEEP };
  if (schema['x-kubernetes-int-or-string'] || (schema.type && schema.type !== 'object')) return schema;
  // `true` is left out, because it would empty the objects among the values.
  const { additionalProperties, ...rest } = schema;
  return { ...(additionalProperties === true ? rest : schema), ...KEEP };
}
