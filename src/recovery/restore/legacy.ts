import type { CrdSpec, Schema } from '../../kube/types.ts';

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
  const root = unpruned({ ...schema, type: 'object' });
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
  if (schema.type === 'array') return { ...schema, items: unpruned(schema.items ?? {}) };
  if (schema['x-kubernetes-int-or-string'] || (schema.type && schema.type !== 'object')) return schema;
  const { properties, additionalProperties: others, ...rest } = schema;
  const fields = Object.entries(properties ?? {}).map(([key, field]) => [key, unpruned(field)]);
  return {
    ...rest,
    ...KEEP,
    ...(properties && { properties: Object.fromEntries(fields) }),
    // `true` is left out, because it would empty the objects among the values.
    ...(others !== undefined && others !== true && { additionalProperties: others && unpruned(others) }),
  };
}
