import stringify from 'safe-stable-stringify';
import { isObject, jsonEqual, own } from '../kube/json.ts';
import type { Json, JsonObject, Schema } from '../kube/types.ts';
import { checkDepth, type Location } from './path.ts';
import { ANY, declaredField, listKeys } from './structure.ts';

/** A value in an object that is being updated, matched with the value that it replaces. */
export interface Place {
  schema: Schema;
  value: Json;
  /** Undefined where the API server cannot match the value with an old one. */
  old?: Json;
  parent?: Place;
  step?: string | number;
  depth: number;
  /** Worked out on first use. */
  unchanged?: boolean;
  oldItems?: Map<string | undefined, Json>;
}

/** An update of only the object's labels or finalizers, which `value` and `old` leave out. */
export function rootPlace(schema: Schema, value: JsonObject, old: JsonObject): Place {
  return { schema, value, old, depth: 0, unchanged: false };
}

/** Undefined if the value has no such field or item. */
export function childPlace(parent: Place, step: string | number): Place | undefined {
  const depth = parent.depth + 1;
  checkDepth(depth);
  if (typeof step === 'number') {
    const value = Array.isArray(parent.value) ? parent.value[step] : undefined;
    if (value === undefined) return undefined;
    return { schema: parent.schema.items ?? ANY, value, old: oldItem(parent, value), parent, step, depth };
  }
  const value = isObject(parent.value) ? own(parent.value, step) : undefined;
  if (value === undefined) return undefined;
  const schema = declaredField(parent.schema, step);
  const old = schema && isObject(parent.old) ? own(parent.old, step) : undefined;
  return { schema: schema ?? ANY, value, old, parent, step, depth };
}

export function stepsOf({ value }: Place): (string | number)[] {
  if (Array.isArray(value)) return [...value.keys()];
  return isObject(value) ? Object.keys(value) : [];
}

export function locationOf({ parent, step }: Place): Location {
  return parent && step !== undefined ? [...locationOf(parent), step] : [];
}

function oldItem(list: Place, item: Json): Json | undefined {
  const keys = listKeys(list.schema);
  if (!keys || !Array.isArray(list.old)) return undefined;
  // Of items with equal keys, the first is everyone's match.
  list.oldItems ??= new Map(list.old.toReversed().map((old) => [identity(old, keys), old]));
  const id = identity(item, keys);
  return id === undefined ? undefined : list.oldItems.get(id);
}

function identity(item: Json, keys: string[]): string | undefined {
  const values = keys.map((key) => (isObject(item) ? own(item, key) : undefined));
  return values.some((value) => value === undefined || typeof value === 'object') ? undefined : stringify(values);
}

/** Whether ratcheting forgives a failure here: the nearest value that has a match must be unchanged. */
export function isRatcheted(place: Place): boolean {
  if (place.depth === 1 && (place.step === 'apiVersion' || place.step === 'kind')) return false;
  return place.old === undefined && place.parent ? isRatcheted(place.parent) : isUnchanged(place);
}

/** As the API server sees it: a value counts as changed if any part of it has no match. */
function isUnchanged(place: Place): boolean {
  place.unchanged ??= compare(place);
  return place.unchanged;
}

function compare(place: Place): boolean {
  const { value, old, schema } = place;
  if (old === undefined) return false;
  if (!(isObject(value) && isObject(old)) && !(Array.isArray(value) && Array.isArray(old) && listKeys(schema))) {
    return jsonEqual(value, old);
  }
  const steps = stepsOf(place);
  if (steps.length !== Object.keys(old).length) return false;
  return steps.every((step) => {
    const child = childPlace(place, step);
    return child !== undefined && isUnchanged(child);
  });
}
