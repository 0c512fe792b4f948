/**
 * A CEL rule that compares with `oldSelf` may forbid adding a field, and so refuse the very value that the object had.
 * Such rules are lifted while those values are written. Every other validation stays, because a lost value may really
 * be at odds with an edit made since.
 */
import type { CrdVersion, Schema } from '../../kube/types.ts';

const RULES = 'x-kubernetes-validations';

export function withoutTransitionRules(version: CrdVersion): CrdVersion {
  const schema = version.schema?.openAPIV3Schema;
  return schema ? { ...version, schema: { openAPIV3Schema: lifted(schema) } } : version;
}

function lifted({ [RULES]: rules = [], ...schema }: Schema): Schema {
  const { properties, items, additionalProperties } = schema;
  const kept = rules.filter(({ rule }) => !/\boldSelf\b/.test(rule));
  const fields = Object.entries(properties ?? {}).map(([name, field]) => [name, lifted(field)]);
  return {
    ...schema,
    ...(kept.length > 0 && { [RULES]: kept }),
    ...(properties && { properties: Object.fromEntries(fields) }),
    ...(items && { items: lifted(items) }),
    ...(typeof additionalProperties === 'object' && { additionalProperties: lifted(additionalProperties) }),
  };
}
