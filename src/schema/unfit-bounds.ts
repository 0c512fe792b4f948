import { servedVersions } from '../kube/crd.ts';
import type { Crd, Schema } from '../kube/types.ts';
import { formatPath } from './path.ts';
import { nodesBelow } from './path-tree.ts';
import { schemaAt } from './structure.ts';

/** From this minor version on, a bound that does not fit the field's type and format makes every value invalid. */
export const BOUNDS_MUST_FIT_SINCE = 36;

const BOUNDS = ['maximum', 'minimum', 'multipleOf'] as const;
const MAX_FLOAT32 = 3.4028235677973366e38;

export interface UnfitBound {
  version: string;
  /** Such as `spec.ports[*].number`. */
  path: string;
  keyword: (typeof BOUNDS)[number];
  /** What the bound would have to be: `int32`, `int64` or `float`. */
  format: string;
}

/** The Go type in which a field's numbers have to fit. A double holds any. */
function rangeOf({ type, format }: Schema): 'int32' | 'int64' | 'float' | 'double' {
  if (type === 'integer') return format === 'int32' ? 'int32' : 'int64';
  return type === 'number' && format === 'float' ? 'float' : 'double';
}

export function fitsRange(schema: Schema, value: number): boolean {
  const range = rangeOf(schema);
  if (range === 'double') return true;
  if (range === 'float') return Math.abs(value) < MAX_FLOAT32;
  if (!Number.isInteger(value)) return false;
  // The API server reads a bound as a double and prints it with 16 digits, so both ends of int64 fall outside.
  return range === 'int32' ? value >= -(2 ** 31) && value < 2 ** 31 : Math.abs(value) < 2 ** 63;
}

export function unfitKeyword(schema: Schema): UnfitBound['keyword'] | undefined {
  return BOUNDS.find((keyword) => !fitsRange(schema, schema[keyword] ?? 0));
}

/** The fields of the served versions that take no value at all from Kubernetes 1.36 on. */
export function unfitBounds(crd: Crd): UnfitBound[] {
  return servedVersions(crd).flatMap((version) =>
    nodesBelow({ schema: schemaAt(crd, version), path: [] }).flatMap(({ schema, path }) => {
      const keyword = unfitKeyword(schema);
      return keyword ? [{ version, path: formatPath(path) ?? '', keyword, format: rangeOf(schema) }] : [];
    }),
  );
}
