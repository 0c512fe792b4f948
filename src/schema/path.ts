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
