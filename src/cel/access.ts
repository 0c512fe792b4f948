import type { Meter } from './cost.ts';
import { runtimeError, undecidable } from './errors.ts';
import { mismatch } from './program.ts';
import { is, optional, primitiveOf, type Value } from './values.ts';

/** `a.b` and `a[b]`, or their `?` forms. Once a chain is optional, it stays so. */
export function access(container: Value, key: Value, isOptional: boolean, meter: Meter): Value {
  meter.charge(2);
  if (is(container, 'optional')) {
    return container.value === undefined ? container : optional(lookUp(container.value, key, meter));
  }
  const found = lookUp(container, key, meter);
  if (isOptional) return optional(found);
  return found === undefined ? runtimeError() : found;
}

/** `has(a.b)`. */
export function isPresent(container: Value, field: string, meter: Meter): boolean {
  meter.charge(1);
  const value = is(container, 'optional') ? (container.value ?? null) : container;
  return is(value, 'map') ? value.has(field) : lookUp(value, field, meter) !== undefined;
}

function lookUp(container: Value, key: Value, meter: Meter): Value | undefined {
  if (typeof key === 'string') meter.work(key.length / 10);
  if (is(container, 'map')) return container.get(key);
  if (is(container, 'list')) {
    const index = primitiveOf(key);
    if (typeof index !== 'bigint') return mismatch([key], meter, 'an index');
    return index >= 0n && index < container.size ? container.at(Number(index)) : undefined;
  }
  if (is(container, 'untyped')) return undecidable('a read of data that has no declared type');
  return container === null || meter.sawDynamic ? undefined : undecidable('unsupported use of a field');
}
