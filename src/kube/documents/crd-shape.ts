/**
 * The fields of a v1 CRD's spec. The API server stores no null, and no empty value (`false`, `0`, `""`, `[]`, an empty
 * map) unless the field is marked `keep`.
 */
export type Shape = (
  | { type: 'string' | 'number' | 'boolean' | 'any' }
  | { type: 'list' | 'map'; of: Shape }
  | { type: 'struct'; fields: Record<string, Shape>; or?: 'boolean' }
) & { keep?: boolean };

export const text: Shape = { type: 'string' };
export const flag: Shape = { type: 'boolean' };
const number: Shape = { type: 'number' };
export const any: Shape = { type: 'any', keep: true };
const keep = (shape: Shape): Shape => ({ ...shape, keep: true });
export const list = (of: Shape): Shape => ({ type: 'list', of });
export const struct = (fields: Record<string, Shape>): Shape => ({ type: 'struct', fields, keep: true });
export const all = (shape: Shape, names: string): Record<string, Shape> =>
  Object.fromEntries(names.split(' ').map((name) => [name, shape]));

const schemaFields: Record<string, Shape> = {};
const schema = struct(schemaFields);
const schemaOrFlag: Shape = { type: 'struct', fields: schemaFields, or: 'boolean', keep: true };
Object.assign(schemaFields, {
  ...all(text, 'id $schema description type format title pattern'),
  ...all(keep(text), '$ref x-kubernetes-list-type x-kubernetes-map-type'),
  ...all(flag, 'exclusiveMaximum exclusiveMinimum uniqueItems nullable'),
  ...all(flag, 'x-kubernetes-embedded-resource x-kubernetes-int-or-string'),
  ...all(keep(flag), 'x-kubernetes-preserve-unknown-fields'),
  ...all(keep(number), 'maximum minimum multipleOf maxLength minLength maxItems minItems maxProperties minProperties'),
  ...all(any, 'default example'),
  ...all(list(text), 'required x-kubernetes-list-map-keys'),
  ...all(schema, 'items not'),
  ...all(list(schema), 'allOf oneOf anyOf'),
  ...all({ type: 'map', of: schema }, 'properties patternProperties definitions'),
  ...all(schemaOrFlag, 'additionalProperties additionalItems'),
  enum: list(any),
  dependencies: { type: 'map', of: any },
  externalDocs: struct(all(text, 'description url')),
  'x-kubernetes-validations': list(
    struct({
      ...all(text, 'rule message messageExpression fieldPath'),
      reason: keep(text),
      optionalOldSelf: keep(flag),
    }),
  ),
});

const version = struct({
  name: text,
  ...all(keep(flag), 'served storage'),
  deprecated: flag,
  deprecationWarning: keep(text),
  schema: struct({ openAPIV3Schema: schema }),
  subresources: struct({
    status: struct({}),
    scale: struct({ ...all(text, 'specReplicasPath statusReplicasPath'), labelSelectorPath: keep(text) }),
  }),
  additionalPrinterColumns: list(struct({ ...all(text, 'name type format description jsonPath'), priority: number })),
  selectableFields: list(struct({ jsonPath: text })),
});

const clientConfig = struct({
  url: keep(text),
  caBundle: text,
  service: struct({ ...all(text, 'namespace name'), path: keep(text), port: keep(number) }),
});

export const SPEC = struct({
  ...all(text, 'group scope'),
  names: struct({ ...all(text, 'plural singular kind listKind'), ...all(list(text), 'shortNames categories') }),
  versions: list(version),
  conversion: struct({ strategy: text, webhook: struct({ clientConfig, conversionReviewVersions: list(text) }) }),
  preserveUnknownFields: flag,
});

/** The part of the metadata that a manifest sets. */
export const METADATA = struct({
  name: text,
  ...all({ type: 'map', of: text }, 'labels annotations'),
  finalizers: list(text),
});
