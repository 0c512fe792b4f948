import type { Json, JsonObject } from './types.ts';

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Reads a key without consulting the prototype, so that `toString` and `__proto__` are ordinary names. */
export function own<T>(record: Record<string, T> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** A copy with some keys replaced, and without those whose replacement is undefined. */
export function withFields(object: JsonObject, changes: [string, Json | undefined][]): JsonObject {
  if (changes.length === 0) return object;
  const copy = { ...object };
  for (const [key, value] of changes) {
    if (value === undefined) delete copy[key];
    else if (key === '__proto__') Object.defineProperty(copy, key, { value, enumerable: true, configurable: true });
    else copy[key] = value;
  }
  return copy;
}

/** Like `map`, but returns the list itself when no item changed. */
export function withItems(list: Json[], change: (item: Json, index: number) => Json): Json[] {
  const items = list.map(change);
  return items.every((item, index) => item === list[index]) ? list : items;
}

/** Deep equality without recursion: the API server stores values nested 10,000 deep. */
export function jsonEqual(left: unknown, right: unknown): boolean {
  if (left === right) return true;
  const pending = [left, right];
  while (pending.length > 0) {
    const a = pending.pop();
    const b = pending.pop();
    if (a !== b && !queueChildren(a, b, pending)) return false;
  }
  return true;
}

function queueChildren(a: unknown, b: unknown, pending: unknown[]): boolean {
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b || Array.isArray(a) !== Array.isArray(b)) return false;
  const keys = Object.keys(a);
  for (const key of keys) {
    if (!Object.hasOwn(b, key)) return false;
    pending.push((a as JsonObject)[key], (b as JsonObject)[key]);
  }
  return keys.length === Object.keys(b).length;
}

export function memoize<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const known = new WeakMap<K, V>();
  return (key) => {
    let value = known.get(key);
    if (value === undefined) {
      value = compute(key);
      known.set(key, value);
    }
    return value;
  };
}
