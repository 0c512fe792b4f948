import type { Meter } from '../cost.ts';
import { ObjectView } from '../data.ts';
import { runtimeError } from '../errors.ts';
import { mismatch } from '../program.ts';
import { type CelList, is, itemsOf, listOf, optional, primitiveOf, type Value } from '../values.ts';
import { define, type Overload } from './overload.ts';
import { FIRST_INSTANT } from './timestamps.ts';

/** To the API server, a list or map that comes from the object is never zero. */
function isZero(value: Value): boolean {
  if (is(value, 'list')) return value.size === 0 && !value.schema;
  if (is(value, 'map')) return value.size === 0 && !(value instanceof ObjectView);
  if (is(value, 'bytes')) return value.length === 0;
  if (is(value, 'duration')) return value.nanos === 0n;
  if (is(value, 'timestamp')) return value.nanos === FIRST_INSTANT;
  const primitive = primitiveOf(value);
  return value === null || primitive === '' || primitive === 0n || primitive === false;
}

function unwrap(list: CelList, meter: Meter): CelList {
  meter.work(list.size * 5);
  const values = itemsOf(list).map((item) => (is(item, 'optional') ? item.value : mismatch([item], meter, 'unwrap')));
  return listOf(values.filter((value) => value !== undefined));
}

export const optionals: Overload[] = [
  define('optional.of', ['any'], optional),
  define('optional.none', [], () => optional(undefined)),
  define('optional.ofNonZeroValue', ['any'], (value) => optional(isZero(value) ? undefined : value)),
  define('.hasValue', ['optional'], ({ value }) => value !== undefined),
  define('.value', ['optional'], ({ value }) => (value === undefined ? runtimeError() : value)),
  define('.first', ['list'], (list) => optional(list.size > 0 ? list.at(0) : undefined)),
  define('.last', ['list'], (list) => optional(list.size > 0 ? list.at(list.size - 1) : undefined)),
  define('optional.unwrap', ['list'], unwrap),
  define('.unwrapOpt', ['list'], unwrap),
];
