import type { Meter } from '../cost.ts';
import { equal } from '../equality.ts';
import { runtimeError } from '../errors.ts';
import { mismatch } from '../program.ts';
import { type CelList, duration, int, is, itemsOf, kindOf, listOf, uint, type Value } from '../values.ts';
import { compare, contains } from './operators.ts';
import { define, type Overload } from './overload.ts';

/** A list's items, paid for. */
function read(list: CelList, meter: Meter): Value[] {
  meter.charge(list.size);
  meter.work(list.size * 3);
  return itemsOf(list);
}

function add(total: Value, item: Value, meter: Meter): Value {
  if (is(total, 'int') && is(item, 'int')) return int(total + item);
  if (is(total, 'double') && is(item, 'double')) return total + item;
  if (is(total, 'uint') && is(item, 'uint')) return uint(total.value + item.value);
  if (is(total, 'duration') && is(item, 'duration')) return duration(total.nanos + item.nanos);
  return mismatch([total, item], meter, 'sum');
}

function sum(list: CelList, meter: Meter): Value {
  const items = read(list, meter);
  const [first] = items;
  const { type, format } = list.schema?.items ?? {};
  const kind = first === undefined ? (type === 'number' ? 'double' : format) : kindOf(first);
  const zero = kind === 'double' ? 0 : kind === 'duration' ? duration(0n) : kind === 'uint' ? uint(0n) : 0n;
  return items.reduce((total, item) => add(total, item, meter), zero);
}

function extreme(sign: number): (list: CelList, meter: Meter) => Value {
  return (list, meter) =>
    list.size === 0
      ? runtimeError()
      : read(list, meter).reduce((best, item) => (sign * compare(item, best, meter) > 0 ? item : best));
}

export function sortByKeys(items: Value[], keys: Value[], meter: Meter): CelList {
  // The API server charges a sort as if it compared every pair.
  meter.charge(2 * items.length ** 2);
  const order = Array.from(keys.keys()).sort((a, b) => compare(keys[a] as Value, keys[b] as Value, meter));
  return listOf(order.map((index) => items[index] as Value));
}

function distinct(list: CelList, meter: Meter): CelList {
  meter.charge(2 * list.size ** 2);
  const kept: Value[] = [];
  for (const item of itemsOf(list)) if (!kept.some((other) => equal(item, other, meter))) kept.push(item);
  return listOf(kept);
}

function flatten(list: CelList, depth: bigint, meter: Meter): Value[] {
  if (depth < 0) runtimeError();
  meter.work(list.size * 10);
  const flat = read(list, meter).flatMap((item) =>
    depth > 0 && is(item, 'list') ? flatten(item, depth - 1n, meter) : [item],
  );
  meter.work(flat.length * 5);
  return flat;
}

function slice(list: CelList, start: bigint, end: bigint, meter: Meter): CelList {
  if (start < 0 || start > end || end > list.size) runtimeError();
  return listOf(read(list, meter).slice(Number(start), Number(end)));
}

function range(count: bigint, meter: Meter): CelList {
  const size = Math.max(Number(count), 0);
  meter.charge(size);
  return { kind: 'list', size, at: BigInt };
}

function containsAll(list: CelList, items: CelList, meter: Meter): boolean {
  meter.charge(list.size * items.size);
  return read(items, meter).every((item) => contains(list, item, meter));
}

export const lists: Overload[] = [
  define('.isSorted', ['list'], (list, meter) =>
    read(list, meter).every((item, at, items) => at === 0 || compare(items[at - 1] as Value, item, meter) <= 0),
  ),
  define('.sum', ['list'], sum),
  define('.min', ['list'], extreme(-1)),
  define('.max', ['list'], extreme(1)),
  define('.indexOf', ['list', 'any'], (list, wanted, meter) =>
    BigInt(read(list, meter).findIndex((item) => equal(item, wanted, meter))),
  ),
  define('.lastIndexOf', ['list', 'any'], (list, wanted, meter) =>
    BigInt(read(list, meter).findLastIndex((item) => equal(item, wanted, meter))),
  ),

  define('.sort', ['list'], (list, meter) => {
    const items = read(list, meter);
    return sortByKeys(items, items, meter);
  }),
  define('.distinct', ['list'], distinct),
  define('.reverse', ['list'], (list, meter) => listOf(read(list, meter).reverse())),
  define('.slice', ['list', 'int', 'int'], slice),
  define('.flatten', ['list'], (list, meter) => listOf(flatten(list, 1n, meter))),
  define('.flatten', ['list', 'int'], (list, depth, meter) => listOf(flatten(list, depth, meter))),
  define('lists.range', ['int'], range),

  define('sets.contains', ['list', 'list'], containsAll),
  define('sets.equivalent', ['list', 'list'], (a, b, meter) => containsAll(a, b, meter) && containsAll(b, a, meter)),
  define('sets.intersects', ['list', 'list'], (a, b, meter) => {
    meter.charge(a.size * b.size);
    return read(a, meter).some((item) => contains(b, item, meter));
  }),
];
