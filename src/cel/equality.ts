import type { Json, JsonObject, Schema } from '../kube/types.ts';
import type { Meter } from './cost.ts';
import { ObjectView } from './data.ts';
import { runtimeError, undecidable } from './errors.ts';
import { escapeName } from './names.ts';
import {
  type CelList,
  is,
  itemsOf,
  type Kinds,
  kindOf,
  listOf,
  type Mapping,
  primitiveOf,
  type Value,
} from './values.ts';

/** CEL's `==`. The left side decides whether the order of a list counts. */
export function equal(left: Value, right: Value, meter: Meter): boolean {
  meter.work(typeof left === 'string' ? 2 + left.length / 100 : 3);
  if (typeof left === 'string' || typeof left === 'boolean' || left === null || right === null) return left === right;
  if (typeof left === 'bigint' && typeof right === 'bigint') return left === right;
  if (isNumeric(left) && isNumeric(right)) return compareNumbers(left, right) === 0;
  if (kindOf(left) !== kindOf(right)) return unlike(left, right);
  return equalOfKind(left as Composite, right, meter);
}

/** We give an int for the sum of a computed list that is empty, where the API server knows the type of its items. */
function unlike(left: Value, right: Value): false {
  const isSumOfDurations = (left === 0n && is(right, 'duration')) || (right === 0n && is(left, 'duration'));
  return isSumOfDurations ? undecidable('the sum of an empty list of durations') : false;
}

type Composite = Exclude<Value, Numeric | string | boolean | null>;

function equalOfKind(left: Composite, right: Value, meter: Meter): boolean {
  if (left instanceof Uint8Array) {
    meter.work(10 + left.length / 100);
    return Buffer.compare(left, right as Uint8Array) === 0;
  }
  switch (left.kind) {
    case 'list':
      return equalLists(left, right as CelList, meter);
    case 'map':
      return equalMappings(left, right as Mapping, meter);
    case 'optional':
      return equalIfPresent(left.value, (right as typeof left).value, meter);
    case 'untyped':
      return equalJson(left.json, (right as typeof left).json, meter);
    case 'duration':
    case 'timestamp':
      return left.nanos === (right as typeof left).nanos;
    case 'quantity':
      // The API server finds no overload for the result of add() or sub() on the right.
      return (right as typeof left).isSum ? runtimeError() : left.nanos === (right as typeof left).nanos;
    default:
      return equal(left.id, (right as typeof left).id, meter);
  }
}

type Numeric = Kinds['int' | 'uint' | 'double'];

export function isNumeric(value: Value): value is Numeric {
  return typeof value === 'bigint' || typeof value === 'number' || is(value, 'uint');
}

/** Negative, zero or positive; NaN if either is. An integer is rounded to compare it with a double. */
export function compareNumbers(left: Numeric, right: Numeric): number {
  let a = typeof left === 'object' ? left.value : left;
  let b = typeof right === 'object' ? right.value : right;
  if (typeof a !== typeof b) [a, b] = [Number(a), Number(b)];
  if (a === b) return 0;
  return a < b ? -1 : a > b ? 1 : Number.NaN;
}

function equalIfPresent(left: Value | undefined, right: Value | undefined, meter: Meter): boolean {
  return left === undefined || right === undefined ? left === right : equal(left, right, meter);
}

function equalMappings(left: Mapping, right: Mapping, meter: Meter): boolean {
  if (left.size !== right.size) return false;
  meter.work(left.size * 5);
  if (!(left instanceof ObjectView && right instanceof ObjectView)) {
    return left.keys().every((key) => equalIfPresent(left.get(key), right.get(key), meter));
  }
  return left.names.every((name) => {
    if (left.schemaOf(name)) return equalIfPresent(left.get(name), right.get(name), meter);
    // The API server overlooks an undeclared field that the other side lacks.
    return !Object.hasOwn(right.json, name) || equalJson(left.json[name], right.json[name], meter);
  });
}

function equalJson(left: Json | undefined, right: Json | undefined, meter: Meter): boolean {
  meter.work(typeof left === 'string' ? 1 + left.length / 100 : 1);
  if (left === right) return true;
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return false;
  const [names, others] = [Object.keys(left), Object.keys(right)];
  meter.work((names.length + others.length) * 10);
  return (
    Array.isArray(left) === Array.isArray(right) &&
    names.length === others.length &&
    names.every(
      (name) => Object.hasOwn(right, name) && equalJson((left as JsonObject)[name], (right as JsonObject)[name], meter),
    )
  );
}

function equalLists(left: CelList, right: CelList, meter: Meter): boolean {
  if (left.size !== right.size) return false;
  const identify = identityOf(left.schema, meter);
  if (!identify) {
    for (let index = 0; index < left.size; index++) if (!equal(left.at(index), right.at(index), meter)) return false;
    return true;
  }
  const byIdentity = new Map(itemsOf(left).map((item) => [identify(item), item]));
  return itemsOf(right).every((item) => equalIfPresent(byIdentity.get(identify(item)), item, meter));
}

/** CEL's `+` on lists: a union if the left is a set, and a merge by key if it is a map list. */
export function concatenate(left: CelList, right: CelList, meter: Meter): CelList {
  meter.work((left.size + right.size) * 2);
  const items = itemsOf(left);
  const identify = identityOf(left.schema, meter);
  if (!identify) return listOf(items.concat(itemsOf(right)));
  const isSet = left.schema?.['x-kubernetes-list-type'] === 'set';
  const positions = new Map(items.map((item, index) => [identify(item), index]));
  for (const item of itemsOf(right)) {
    const position = positions.get(identify(item)) ?? items.length;
    items[position] = item;
    if (isSet) positions.set(identify(item), position);
  }
  return listOf(items, left.schema);
}

/** What tells apart the items of a set or map list. Undefined for a list whose order counts. */
function identityOf(schema: Schema | undefined, meter: Meter): ((item: Value) => unknown) | undefined {
  const type = schema?.['x-kubernetes-list-type'];
  if (type === 'set') {
    return (item) => {
      meter.work(typeof item === 'string' ? 10 + item.length / 10 : 10);
      // Releases of the API server disagree about the rest.
      const plain = typeof item === 'number' ? undefined : primitiveOf(item);
      return plain ?? undecidable('a comparison of sets of other than strings, integers or booleans');
    };
  }
  if (type !== 'map') return undefined;
  // The API server looks keys up by their escaped names, so a key such as `namespace` tells no items apart.
  const keys = (schema?.['x-kubernetes-list-map-keys'] ?? []).map(escapeName);
  meter.work(keys.length * 10);
  return (item) => {
    if (!(item instanceof ObjectView)) return undecidable('a comparison of a map list with other values');
    const identity = JSON.stringify(keys.map((key) => (Object.hasOwn(item.json, key) ? item.json[key] : null)));
    meter.work(30 + identity.length / 2);
    return identity;
  };
}
