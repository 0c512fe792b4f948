import type { CrdVersion, Schema } from '../src/kube/types.ts';

/** The versions of a CRD before and after. */
export type VersionChange = [CrdVersion[], CrdVersion[]];

export const TEXT: Schema = { type: 'string' };
const NUMBER: Schema = { type: 'integer' };
export const ANY: Schema = { 'x-kubernetes-preserve-unknown-fields': true };

/** In order, as the API server sends the keys of a map. */
const names = (count: number): string[] => Array.from({ length: count }, (_, i) => `f${i.toString(36)}`).sort();

export function objectOf(count: number, field: Schema, rest: Schema = {}): Schema {
  return { type: 'object', properties: Object.fromEntries(names(count).map((name) => [name, field])), ...rest };
}

function nested(path: string[], leaf: Schema): Schema {
  return path.reduceRight((inner, name) => ({ type: 'object', properties: { [name]: inner } }), leaf);
}

function version(spec: Schema, name = 'v1'): CrdVersion {
  return { name, served: true, storage: name === 'v1', schema: { openAPIV3Schema: nested(['spec'], spec) } };
}

function ofSpec(before: Schema, after: Schema): VersionChange {
  return [[version(before)], [version(after)]];
}

function retyped(count: number, path: string[] = []): VersionChange {
  return ofSpec(nested(path, objectOf(count, TEXT)), nested(path, objectOf(count, NUMBER)));
}

/** The updates that are known to take the most memory. Each is near the limit of values, or that of places. */
export const COSTLY_CHANGES: Record<string, () => VersionChange> = {
  'one of 49,000 fields removed': () => {
    const before = objectOf(49_000, TEXT);
    const { f0, ...properties } = before.properties ?? {};
    return ofSpec(before, { ...before, properties });
  },
  '49,000 fields retyped': () => retyped(49_000),
  '23,000 fields retyped': () => retyped(23_000),
  '49,000 fields retyped, 250 levels down': () => retyped(49_000, Array(250).fill('a')),
  '49,000 fields retyped, below a name of 100 KB': () => retyped(49_000, ['a'.repeat(100_000)]),
  '99,000 fields made required': () => ofSpec(objectOf(1, TEXT), objectOf(1, TEXT, { required: names(99_000) })),
  '90,000 CEL rules added': () => {
    const rules = names(90_000).map((name) => ({ rule: `self.f0 != '${name}'` }));
    return ofSpec(objectOf(1, TEXT), objectOf(1, TEXT, { 'x-kubernetes-validations': rules }));
  },
  '199 versions added that lack 49,000 fields': () => {
    const stored = version(objectOf(49_000, TEXT));
    return [[stored], [stored, ...names(199).map((name) => version(objectOf(0, TEXT), name))]];
  },
};
