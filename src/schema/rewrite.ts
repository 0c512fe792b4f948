import type { CrdVersion, Schema } from '../kube/types.ts';

/** Makes a new node of one whose fields, items and map values have been rewritten already. */
export type Rewrite = (node: Schema) => Schema;

/** A copy of the schema, rewritten at every level that describes a value. `allOf` and its kin are not entered. */
export function rewriteSchema(schema: Schema, rewrite: Rewrite): Schema {
  const { properties, items, additionalProperties: values } = schema;
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, rewriteSchema(field, rewrite)]);
  return rewrite({
    ...schema,
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(items && { items: rewriteSchema(items, rewrite) }),
    ...(typeof values === 'object' && { additionalProperties: rewriteSchema(values, rewrite) }),
  });
}

export function rewriteVersion(version: CrdVersion, rewrite: Rewrite): CrdVersion {
  const schema = version.schema?.openAPIV3Schema;
  return schema ? { ...version, schema: { openAPIV3Schema: rewriteSchema(schema, rewrite) } } : version;
}
