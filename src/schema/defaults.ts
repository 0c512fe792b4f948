import { isObject, jsonEqual, memoize, own, withFields, withItems } from '../kube/json.ts';
import type { Json, JsonObject, Schema } from '../kube/types.ts';
import { checkDepth, EACH, type Location } from './path.ts';
import { declaredAt, declaredField, hasDefault } from './structure.ts';

const defaultedFields = memoize((schema: Schema) =>
  Object.entries(schema.properties ?? {}).filter(([, field]) => hasDefault(field)),
);

/** Fills in defaults. The result shares every unchanged part with the input. */
export function applyDefaults(object: JsonObject, schema: Schema, depth = 0): JsonObject {
  const changes: [string, Json][] = [];
  for (const key of Object.keys(object)) {
    const value = object[key] as Json;
    const field = typeof value === 'object' && declaredField(schema, key);
    const filled = field ? fill(value, field, depth + 1) : value;
    if (filled !== value) changes.push([key, filled]);
  }
  for (const [key, field] of defaultedFields(schema)) {
    if (!Object.hasOwn(object, key)) changes.push([key, fill(field.default as Json, field, depth + 1)]);
  }
  return withFields(object, changes);
}

function fill(given: Json, schema: Schema, depth: number): Json {
  checkDepth(depth);
  const value = given === null && !schema.nullable ? (schema.default ?? null) : given;
  if (isObject(value)) return applyDefaults(value, schema, depth);
  const { items } = schema;
  return Array.isArray(value) && items ? withItems(value, (item) => fill(item, items, depth + 1)) : value;
}

/** What a missing field becomes, with the defaults of its own fields filled in. */
export function filledDefault(schema: Schema): Json | undefined {
  return hasDefault(schema) ? fill(schema.default as Json, schema, 0) : undefined;
}

/** Whether the schema would itself have put this value here, through the field's default or an ancestor's. */
export function isDefaultAt(schema: Schema, location: Location, value: Json): boolean {
  let node: Schema | undefined = schema;
  let candidates: (Json | undefined)[] = [];
  for (const step of location) {
    node = node && declaredAt(node, typeof step === 'number' ? EACH : step);
    candidates = candidates.map((parent) =>
      typeof parent === 'object' ? own((parent ?? undefined) as JsonObject | undefined, `${step}`) : undefined,
    );
    if (node && hasDefault(node)) candidates.push(filledDefault(node));
  }
  return candidates.some((candidate) => jsonEqual(candidate, value));
}
