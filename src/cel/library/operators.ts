import type { Meter } from '../cost.ts';
import { compareNumbers, concatenate, equal, isNumeric } from '../equality.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { mismatch } from '../program.ts';
import { type CelList, int, is, type Kind, kindOf, uint, type Value } from '../values.ts';
import { delegate } from './builtin.ts';
import { define, type Overload } from './overload.ts';
import { countCodePoints } from './strings.ts';

const NUMBERS = ['int', 'double', 'uint'] as const;
const ORDERED = ['string', 'duration', 'timestamp', 'bool', 'bytes'] as const;
const COMPARABLE: [Kind, Kind][] = [
  ...NUMBERS.flatMap((left) => NUMBERS.map((right): [Kind, Kind] => [left, right])),
  ...ORDERED.map((kind): [Kind, Kind] => [kind, kind]),
];

/** Negative, zero or positive. */
export function compare(left: Value, right: Value, meter: Meter): number {
  if (isNumeric(left) && isNumeric(right)) {
    const order = compareNumbers(left, right);
    return Number.isNaN(order) ? runtimeError() : order;
  }
  if (kindOf(left) !== kindOf(right)) return mismatch([left, right], meter, 'a comparison');
  if (typeof left === 'boolean') return Number(left) - Number(right);
  if (is(left, 'duration') || is(left, 'timestamp')) return Number(left.nanos - (right as typeof left).nanos);
  if (typeof left !== 'string' && !is(left, 'bytes')) return undecidable('unsupported use of a comparison');
  meter.work(20 + (left.length + (right as typeof left).length) / 10);
  // Strings are ordered by their UTF-8 bytes, which is not the order of their UTF-16 units.
  return Buffer.compare(Buffer.from(left), Buffer.from(right as typeof left));
}

export function contains(list: CelList, item: Value, meter: Meter): boolean {
  for (let index = 0; index < list.size; index++) if (equal(list.at(index), item, meter)) return true;
  return false;
}

/** The API server takes an error inside the comparison for a difference. */
function differ(left: Value, right: Value, meter: Meter): boolean {
  try {
    return !equal(left, right, meter);
  } catch (thrown) {
    meter.absorb(thrown);
    return true;
  }
}

function relation(name: string, holds: (order: number) => boolean): Overload[] {
  return COMPARABLE.map((kinds) => define(name, kinds, (left, right, meter) => holds(compare(left, right, meter))));
}

export const operators: Overload[] = [
  define('!_', ['bool'], (value) => !value),
  define('_==_', ['any', 'any'], equal),
  define('_!=_', ['any', 'any'], differ),
  ...relation('_<_', (order) => order < 0),
  ...relation('_<=_', (order) => order <= 0),
  ...relation('_>_', (order) => order > 0),
  ...relation('_>=_', (order) => order >= 0),
  define('@in', ['any', 'list'], (item, list, meter) => {
    meter.charge(list.size);
    return contains(list, item, meter);
  }),
  define('@in', ['any', 'map'], (key, map) => map.has(key)),

  define('_+_', ['string', 'string'], (left, right) => left + right),
  define('_+_', ['list', 'list'], concatenate),
  define('_+_', ['bytes', 'bytes'], (left, right) => Buffer.concat([left, right])),
  // The library overflows on large unsigned quotients, and misses the overflow of this remainder.
  define('_/_', ['uint', 'uint'], (left, right) => uint(left.value / (right.value || runtimeError()))),
  define('_%_', ['int', 'int'], (left, right) => left - right * int(left / (right || runtimeError()))),
  ...['+', '-', '*'].flatMap((sign) => delegate(`_${sign}_`, `a ${sign} b`, ...NUMBERS.map((kind) => [kind, kind]))),
  ...delegate('_/_', 'a / b', ['int', 'int'], ['double', 'double']),
  ...delegate('_%_', 'a % b', ['uint', 'uint']),
  ...delegate('-_', '-a', ['int'], ['double']),

  ...['size', '.size'].flatMap((name) => [
    define(name, ['list'], (list) => BigInt(list.size)),
    define(name, ['string'], (text, meter) => BigInt(countCodePoints(text, meter))),
    define(name, ['map'], (map) => BigInt(map.size)),
    define(name, ['bytes'], (bytes) => BigInt(bytes.length)),
  ]),
];
