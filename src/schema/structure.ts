import { findVersion } from '../kube/crd.ts';
import { memoize, own } from '../kube/json.ts';
import type { Crd, CrdVersion, Schema } from '../kube/types.ts';
import { EACH, isPlainName, type Location, type Path } from './path.ts';
import { countedAs } from './place-limit.ts';

/** Governs undeclared data that is kept whole. */
export const ANY: Schema = { nullable: true, 'x-kubernetes-preserve-unknown-fields': true };
/** Governs undeclared data of which scalars and lists are kept, while objects are emptied. */
export const BARE: Schema = { nullable: true };
/** Governs the `metadata` of an embedded resource. */
export const OBJECT_META: Schema = { ...ANY, type: 'object' };
/** Governs its `apiVersion` and `kind`. */
export const TYPE_META: Schema = { type: 'string' };

export const RESOURCE_FIELDS = ['apiVersion', 'kind', 'metadata'];

export function schemaAt(crd: Crd, version: string): Schema {
  const schema = findVersion(crd, version)?.schema?.openAPIV3Schema;
  return crd.spec.preserveUnknownFields ? keepingAll(schema ?? ANY) : (schema ?? BARE);
}

/** Every node of the versions' schemas, with those inside `allOf` and its kin. */
export function nodesOf(versions: CrdVersion[]): Schema[] {
  const nodes = versions.flatMap(({ schema }) => schema?.openAPIV3Schema ?? []);
  for (const node of nodes) for (const child of childrenOf(node)) nodes.push(child);
  return nodes;
}

export function childrenOf(node: Schema): Schema[] {
  const { properties = {}, items, additionalProperties, allOf = [], anyOf = [], oneOf = [], not } = node;
  const children = [...Object.values(properties), items, additionalProperties, ...allOf, ...anyOf, ...oneOf, not];
  return children.filter((child) => typeof child === 'object');
}

function keepingUnknown(schema: Schema): Schema {
  return { ...schema, 'x-kubernetes-preserve-unknown-fields': true };
}

/** The same schema with pruning off at every level. */
export const keepingAll = memoize((schema: Schema): Schema => {
  const root = keepingUnknown(schema);
  const pending = [root];
  const queue = (child: Schema): Schema => {
    const copy = keepingUnknown(child);
    pending.push(copy);
    return copy;
  };
  for (const node of pending) {
    const { properties, items, additionalProperties: others } = node;
    if (properties) node.properties = Object.fromEntries(Object.entries(properties).map(([k, v]) => [k, queue(v)]));
    if (items) node.items = queue(items);
    if (others) node.additionalProperties = others === true ? undefined : queue(others);
  }
  return root;
});

/** The schema of a map's values. */
export function mapValues({ additionalProperties }: Schema): Schema | undefined {
  return typeof additionalProperties === 'object' ? additionalProperties : undefined;
}

/** The names in the `properties` of either schema, each once. */
export function declaredNames({ properties: a = {} }: Schema, { properties: b = {} }: Schema): string[] {
  return countedAs('name', Object.keys(a).concat(Object.keys(b).filter((name) => !Object.hasOwn(a, name))));
}

/** The fields that either schema knows by name, with those of an embedded resource. */
export function namedFields(a: Schema, b: Schema): string[] {
  const names = declaredNames(a, b);
  const embedded = a['x-kubernetes-embedded-resource'] || b['x-kubernetes-embedded-resource'];
  return embedded ? [...new Set([...names, ...RESOURCE_FIELDS])] : names;
}

export function declaredField(schema: Schema, key: string): Schema | undefined {
  return own(schema.properties, key) ?? mapValues(schema);
}

export function declaredAt(schema: Schema, step: Path[number]): Schema | undefined {
  return step === EACH ? (schema.items ?? mapValues(schema)) : declaredField(schema, step);
}

/** What governs the pruning of the fields that `properties` does not name. Undefined if they are dropped. */
export function keptOthers(schema: Schema): Schema | undefined {
  if (schema.additionalProperties !== undefined) return mapValues(schema) ?? BARE;
  return schema['x-kubernetes-preserve-unknown-fields'] ? ANY : undefined;
}

/** What governs the pruning of a field. Undefined if it is dropped. */
export function keptField(schema: Schema, key: string): Schema | undefined {
  if (schema['x-kubernetes-embedded-resource'] && RESOURCE_FIELDS.includes(key)) {
    return key === 'metadata' ? OBJECT_META : TYPE_META;
  }
  return own(schema.properties, key) ?? keptOthers(schema);
}

const freeItems = memoize(keepingUnknown);

/** A list that preserves unknown fields passes that on to its items. */
export function keptItems(schema: Schema): Schema {
  if (!schema['x-kubernetes-preserve-unknown-fields']) return schema.items ?? BARE;
  return schema.items ? freeItems(schema.items) : ANY;
}

/** Whether values at `path` survive pruning. `some` do where `[*]` meets an object that names its fields. */
export function keeps(schema: Schema, path: Path): 'all' | 'some' | 'none' {
  let node = schema;
  for (const step of path) {
    const each = (): Schema | undefined => (node.type === 'array' ? keptItems(node) : keptOthers(node));
    const child = step === EACH ? each() : keptField(node, step);
    if (!child) return step === EACH && node.properties ? 'some' : 'none';
    node = child;
  }
  return 'all';
}

/** Hides list indexes and map keys. An undeclared key is shown only if it looks like the name of a field. */
export function pathOf(schema: Schema, location: Location): Path {
  let node: Schema | undefined = schema;
  return location.map((step) => {
    const parent = node;
    node = parent && declaredAt(parent, typeof step === 'number' ? EACH : step);
    if (typeof step === 'number') return EACH;
    if (own(parent?.properties, step)) return step;
    return parent?.additionalProperties === undefined && isPlainName(step) ? step : EACH;
  });
}

const ALL_TYPES = ['object', 'array', 'string', 'boolean', 'integer', 'number'];

export function acceptedTypes(schema: Schema): string[] {
  if (schema['x-kubernetes-int-or-string']) return ['integer', 'string'];
  if (schema.type === 'number') return ['integer', 'number'];
  return schema.type ? [schema.type] : ALL_TYPES;
}

export function rulesOf(schema: Schema): NonNullable<Schema['x-kubernetes-validations']> {
  return schema['x-kubernetes-validations'] ?? [];
}

/** The fields that identify an item, if the list is of type map. */
export function listKeys(schema: Schema): string[] | undefined {
  return schema['x-kubernetes-list-type'] === 'map' ? schema['x-kubernetes-list-map-keys'] : undefined;
}

/** A default of null is the same as none. */
export function hasDefault(schema: Schema | undefined): boolean {
  return (schema?.default ?? null) !== null;
}

/** Server-side apply checks types more loosely than validation: all numbers are alike, and a null is always fine. */
export function applyAcceptsType(schema: Schema, type: string): boolean {
  const loosely = (name: string): string => (name === 'integer' ? 'number' : name);
  if (appliesAnyScalar(schema)) return type !== 'object' && type !== 'array';
  return !schema.type || type === 'null' || loosely(schema.type) === loosely(type);
}

/** For a string with any format but `byte`, server-side apply takes a number or a boolean too. */
export function appliesAnyScalar({ type, format }: Schema): boolean {
  return type === 'string' && !!format && format !== 'byte';
}
