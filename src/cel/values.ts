import type { IPv4, IPv6 } from 'ipaddr.js';
import type { Instant } from '../kube/time.ts';
import type { Json, Schema } from '../kube/types.ts';
import { runtimeError, undecidable } from './errors.ts';

export interface CelList {
  readonly kind: 'list';
  readonly size: number;
  /** Set on a list from the object, where it decides how the list is compared and joined. */
  readonly schema?: Schema;
  at(index: number): Value;
}

export interface Mapping {
  readonly kind: 'map';
  readonly size: number;
  has(key: Value): boolean;
  get(key: Value): Value | undefined;
  keys(): Value[];
}

/** A library's value. Two of a kind are equal when their ids are. */
type Opaque<Kind, Fields = unknown> = { readonly kind: Kind; readonly id: string } & Fields;

export type Address = IPv4 | IPv6;

/** How each CEL type is held. */
export interface Kinds {
  null: null;
  bool: boolean;
  int: bigint;
  double: number;
  string: string;
  bytes: Uint8Array;
  uint: { readonly kind: 'uint'; readonly value: bigint };
  duration: { readonly kind: 'duration'; readonly nanos: bigint };
  timestamp: { readonly kind: 'timestamp' } & Instant;
  list: CelList;
  map: Mapping;
  optional: { readonly kind: 'optional'; readonly value: Value | undefined };
  /** Data with no declared type, which a rule can only compare. */
  untyped: { readonly kind: 'untyped'; readonly json: Json };
  type: Opaque<'type'>;
  format: Opaque<'format'>;
  ip: Opaque<'ip', { address: Address }>;
  cidr: Opaque<'cidr', { address: Address; prefix: number }>;
  url: Opaque<'url', { scheme: string; host: string; path: string; query: string }>;
  /** `parts` are the three numbers and then the prerelease. */
  semver: Opaque<'semver', { parts: string[] }>;
  /** `scale` is the power of ten by which the API server holds it in an int64, if it does. */
  quantity: Opaque<'quantity', { nanos: bigint; scale: number | undefined; isSum: boolean }>;
}

export type Kind = keyof Kinds;
export type Value = Kinds[Kind];

export function kindOf(value: Value): Kind {
  if (typeof value === 'string') return 'string';
  if (typeof value === 'bigint') return 'int';
  if (typeof value === 'boolean') return 'bool';
  if (typeof value === 'number') return 'double';
  if (value === null) return 'null';
  return (value as { kind?: Kind }).kind ?? 'bytes';
}

export function is<K extends Kind>(value: Value, kind: K): value is Kinds[K] {
  return kindOf(value) === kind;
}

export function fitsInt(value: bigint): boolean {
  return BigInt.asIntN(64, value) === value;
}

export function int(value: bigint): bigint {
  return fitsInt(value) ? value : runtimeError();
}

export function uint(value: bigint): Kinds['uint'] {
  return BigInt.asUintN(64, value) === value ? { kind: 'uint', value } : runtimeError();
}

export function duration(nanos: bigint): Kinds['duration'] {
  return { kind: 'duration', nanos: int(nanos) };
}

export function optional(value: Value | undefined): Kinds['optional'] {
  return { kind: 'optional', value };
}

export function listOf(items: readonly Value[], schema?: Schema): CelList {
  return { kind: 'list', size: items.length, schema, at: (index) => items[index] as Value };
}

export function itemsOf(list: CelList): Value[] {
  const items: Value[] = [];
  for (let index = 0; index < list.size; index++) items.push(list.at(index));
  return items;
}

type Primitive = string | bigint | number | boolean;

/** What a scalar is looked up by. Numbers of equal value share one. */
export function primitiveOf(value: Value): Primitive | undefined {
  if (typeof value === 'number') return Number.isInteger(value) ? BigInt(value) : value;
  if (typeof value !== 'object') return value;
  return is(value, 'uint') ? value.value : undefined;
}

export function mappingOf(entries: readonly (readonly [Value, Value])[]): Mapping {
  const byKey = new Map<unknown, readonly [Value, Value]>();
  for (const entry of entries) byKey.set(primitiveOf(entry[0]) ?? undecidable('a map key is not a scalar'), entry);
  return {
    kind: 'map',
    size: byKey.size,
    has: (key) => byKey.has(primitiveOf(key)),
    get: (key) => byKey.get(primitiveOf(key))?.[1],
    keys: () => Array.from(byKey.values(), ([key]) => key),
  };
}
