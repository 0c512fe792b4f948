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
  return withRoot(version, (root) => rewriteSchema(root, rewrite));
}

/** The version with what `replace` gives for its schema, if it has one. */
export function withRoot(version: CrdVersion, replace: (root: Schema) => Schema): CrdVersion {
  const root = version.schema?.openAPIV3Schema;
  return root ? { ...version, schema: { openAPIV3Schema: replace(root) } } : version;
}

/** A copy of the node, with what `replace` gives for each of its children, those in `allOf` and its kin too. */
export function withChildren(node: Schema, replace: (child: Schema) => Schema): Schema {
  const copy = { ...node };
  const fields = Object.entries(node.properties ?? {}).map(([name, field]) => [name, replace(field)]);
  if (node.properties) copy.properties = Object.fromEntries(fields);
  for (const key of ['items', 'additionalProperties', 'not'] as const) {
    if (typeof node[key] === 'object') copy[key] = replace(node[key]);
  }
  for (const key of ['allOf', 'anyOf', 'oneOf'] as const) if (node[key]) copy[key] = node[key].map(replace);
  return copy;
}
