import { isObject, jsonEqual, own } from './json.ts';
import type { Json, JsonObject, KubeObject, ManagedFieldsEntry } from './types.ts';

// The `fieldsV1` of a managedFields entry is a tree. `f:NAME` is a field, `k:{KEYS}` an item of a map list, `v:VALUE`
// an item of a set, and `.` the node itself. A value that is owned as a whole, such as an atomic list, is a leaf.

/** An object that has the fields which the set names. Their values are not known, so each leaf is an empty string. */
export function ownedSkeleton(fields: JsonObject): JsonObject {
  const named = Object.entries(fields).filter(([member]) => member.startsWith('f:'));
  return Object.fromEntries(named.map(([member, inner]) => [member.slice(2), skeletonOf(inner)]));
}

function skeletonOf(fields: Json): Json {
  if (!isObject(fields) || Object.keys(fields).length === 0) return '';
  const items = Object.entries(fields).filter(([member]) => member.startsWith('k:'));
  return items.length > 0 ? items.map(([, item]) => skeletonOf(item)) : ownedSkeleton(fields);
}

/** The part of the set that is about the value at `location` in `object`. Undefined if the set does not reach it. */
export function fieldsAt(fields: JsonObject, object: Json, location: readonly (string | number)[]): Json | undefined {
  let node: Json | undefined = fields;
  let value: Json | undefined = object;
  for (const step of location) {
    if (!isObject(node)) return undefined;
    value = own(value as JsonObject, String(step));
    const member: string | undefined = typeof step === 'string' ? `f:${step}` : memberFor(node, value);
    node = member === undefined ? undefined : own(node, member);
  }
  return node;
}

function memberFor(list: JsonObject, item: Json | undefined): string | undefined {
  if (!isObject(item)) return undefined;
  const hasKeys = (keys: JsonObject): boolean =>
    Object.entries(keys).every(([key, value]) => jsonEqual(own(item, key), value));
  return Object.keys(list).find((member) => member.startsWith('k:') && hasKeys(JSON.parse(member.slice(2))));
}

/** Whether one set holds a field or an item that the other lacks. */
export function ownsMore(fields: JsonObject, other: JsonObject): boolean {
  return Object.entries(fields).some(([member, inner]) => {
    const theirs = own(other, member);
    return member !== '.' && (!isObject(theirs) || ownsMore(inner as JsonObject, theirs));
  });
}

/** The entries of the object's `managedFields` that have this location. */
export function managersOf(object: KubeObject, location: readonly (string | number)[]): ManagedFieldsEntry[] {
  const { managedFields = [] } = object.metadata;
  return managedFields.filter(({ fieldsV1 = {} }) => fieldsAt(fieldsV1, object as JsonObject, location));
}
