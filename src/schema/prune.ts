import { isObject, withFields, withItems } from '../kube/json.ts';
import type { Json, JsonObject, Schema } from '../kube/types.ts';
import { isMetadataField } from './object-meta.ts';
import { checkDepth, type Location } from './path.ts';
import { ANY, hasDefault, keptField, keptItems, OBJECT_META, RESOURCE_FIELDS, TYPE_META } from './structure.ts';

export interface DroppedValue {
  location: Location;
  value: Json;
}

interface Pruned {
  /** Shares every unchanged part with the input, and is the input itself if nothing was dropped. */
  object: JsonObject;
  losses: DroppedValue[];
}

interface PruneWalk {
  location: (string | number)[];
  losses: DroppedValue[];
}

/** Drops unknown fields and forbidden nulls, as the API server does whenever it decodes or converts an object. */
export function prune(object: JsonObject, schema: Schema): Pruned {
  const walk: PruneWalk = { location: [], losses: [] };
  return { object: pruneFields(object, schema, walk), losses: walk.losses };
}

function pruneValue(value: Json, schema: Schema, walk: PruneWalk): Json {
  if (typeof value !== 'object' || schema === ANY) return value;
  checkDepth(walk.location.length);
  if (isObject(value)) return pruneFields(value, schema, walk);
  if (value === null) {
    // It stays for now, and defaulting then overwrites it.
    if (!schema.nullable && hasDefault(schema)) lose(value, walk);
    return value;
  }
  const items = keptItems(schema);
  return withItems(value, (item, index) => {
    walk.location.push(index);
    const pruned = pruneValue(item, items, walk);
    walk.location.pop();
    return pruned;
  });
}

function pruneFields(object: JsonObject, schema: Schema, walk: PruneWalk): JsonObject {
  const changes: [string, Json | undefined][] = [];
  const isRoot = walk.location.length === 0;
  for (const key of Object.keys(object)) {
    if (isRoot && RESOURCE_FIELDS.includes(key)) continue;
    const value = object[key] as Json;
    const field = keptField(schema, key);
    walk.location.push(key);
    const kept = field && survives(value, field) && (schema !== OBJECT_META || isMetadataField(key, value));
    const pruned = kept ? pruneValue(value, field, walk) : lose(value, walk);
    walk.location.pop();
    if (pruned !== value) changes.push([key, pruned]);
  }
  return withFields(object, changes);
}

function survives(value: Json, field: Schema): boolean {
  if (field === TYPE_META) return typeof value === 'string';
  return value !== null || field.nullable === true || hasDefault(field);
}

function lose(value: Json, walk: PruneWalk): undefined {
  walk.losses.push({ location: [...walk.location], value });
}
