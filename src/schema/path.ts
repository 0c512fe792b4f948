import { isObject } from '../kube/json.ts';
import type { Json } from '../kube/types.ts';

/** Stands for a list index or a map key. */
export const EACH = Symbol('each');

/** A place in a schema. */
export type Path = readonly (string | typeof EACH)[];

/** A place in one object. It holds map keys, which are the user's data, so it is never shown. */
export type Location = readonly (string | number)[];

/** Keeps every recursion far from the end of the stack. Real schemas stay under 30. */
export const MAX_DEPTH = 300;

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new Error(`an object and its schema are nested more than ${MAX_DEPTH} levels deep`);
}

export function isPlainName(name: string): boolean {
  return /^[A-Za-z_$][\w$-]{0,62}$/.test(name);
}

/** Such as `spec.ports[*].name`, or undefined for the root. */
export function formatPath(path: Path): string | undefined {
  const parts = path.map((step, index) => {
    if (step === EACH) return '[*]';
    if (!isPlainName(step)) return `[${JSON.stringify(step)}]`;
    return index === 0 ? step : `.${step}`;
  });
  return parts.join('') || undefined;
}

/** Whether a value could be at one path and also at or below the other. */
export function mayOverlap(a: Path, b: Path): boolean {
  return a.slice(0, b.length).every((step, index) => step === b[index] || step === EACH || b[index] === EACH);
}

/** The values that an object holds at a path of its schema. */
export function valuesAt(object: Json, path: Path): { location: Location; value: Json }[] {
  let found = [{ location: [] as Location, value: object }];
  for (const step of path) {
    found = found.flatMap(({ location, value }) =>
      childrenAt(value, step).map(([key, child]) => ({ location: [...location, key], value: child })),
    );
  }
  return found;
}

function childrenAt(value: Json, step: Path[number]): [string | number, Json][] {
  if (Array.isArray(value)) return step === EACH ? [...value.entries()] : [];
  if (!isObject(value)) return [];
  if (step === EACH) return Object.entries(value);
  return Object.hasOwn(value, step) ? [[step, value[step] as Json]] : [];
}

/** For two paths as `formatPath` writes them. */
export function isAtOrBelow(field: string, path: string): boolean {
  return field === path || field.startsWith(`${path}.`) || field.startsWith(`${path}[`);
}
