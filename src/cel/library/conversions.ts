import { parseDigits } from '../../kube/time.ts';
import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { int, type Kind, type Kinds, kindOf, uint } from '../values.ts';
import { delegate } from './builtin.ts';
import { define, type Overload } from './overload.ts';

const TEXT_COST = 30;

const TYPE_NAMES: Partial<Record<Kind, string>> = {
  null: 'null_type',
  optional: 'optional_type',
  duration: 'google.protobuf.Duration',
  timestamp: 'google.protobuf.Timestamp',
  ip: 'net.IP',
  cidr: 'net.CIDR',
};
const PLAIN_TYPES = ['bool', 'int', 'uint', 'double', 'string', 'bytes', 'list', 'map', 'type'];

/** The types that a rule can name. */
export const TYPES = new Map<string, Kinds['type']>(
  [...PLAIN_TYPES, ...Object.values(TYPE_NAMES)].map((id) => [id, { kind: 'type', id }]),
);

function parseInteger(text: string, meter: Meter): bigint {
  meter.work(TEXT_COST);
  const [, sign, digits = runtimeError()] = /^([+-]?)(\d+)$/.exec(text) ?? [];
  return sign === '-' ? -parseDigits(digits) : parseDigits(digits);
}

function parseDouble(text: string, meter: Meter): number {
  meter.work(TEXT_COST + text.length);
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? -Infinity : Infinity;
  if (/^nan$/i.test(text)) return Number.NaN;
  if (/^[+-]?0x|\d_\d/i.test(text)) return undecidable('a double in hexadecimal or with underscores');
  const value = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i.test(text) ? Number(text) : Number.NaN;
  return Number.isFinite(value) ? value : runtimeError();
}

/** Go's `%g`. */
function formatDouble(value: number, meter: Meter): string {
  meter.work(TEXT_COST);
  if (!Number.isFinite(value)) return Number.isNaN(value) ? 'NaN' : `${value < 0 ? '-' : '+'}Inf`;
  if (Object.is(value, -0)) return '-0';
  const scientific = value.toExponential();
  const exponent = Number(scientific.split('e')[1]);
  return exponent < -4 || exponent >= 6 ? scientific.replace(/(e[+-])(\d)$/, '$10$2') : String(value);
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes);
  } catch {
    return runtimeError();
  }
}

export const conversions: Overload[] = [
  // The library reads and writes numbers as JavaScript does: to it, '' is 0 and '0x10' is 16.
  define('int', ['string'], (text, meter) => int(parseInteger(text, meter))),
  define('uint', ['string'], (text, meter) => (/^\d/.test(text) ? uint(parseInteger(text, meter)) : runtimeError())),
  define('double', ['string'], parseDouble),
  define('string', ['double'], formatDouble),
  define('bool', ['string'], (text) =>
    /^([tT1]|true|True|TRUE)$/.test(text) ? true : !/^([fF0]|false|False|FALSE)$/.test(text) && runtimeError(),
  ),
  define('string', ['bytes'], (bytes, meter) => {
    meter.work(1000);
    return decode(bytes);
  }),
  ...(['int', 'uint', 'double', 'string', 'bool', 'bytes', 'duration', 'timestamp'] as const).map((kind) =>
    define(kind, [kind], (value) => value),
  ),
  ...delegate('int', 'int(a)', ['double'], ['uint']),
  ...delegate('uint', 'uint(a)', ['int'], ['double']),
  ...delegate('double', 'double(a)', ['int'], ['uint']),
  ...delegate('string', 'string(a)', ['int'], ['uint'], ['bool']),
  ...delegate('bytes', 'bytes(a)', ['string']),
  define('type', ['any'], (value) => {
    const kind = kindOf(value);
    if (kind === 'untyped') undecidable('a read of data that has no declared type');
    return { kind: 'type', id: TYPE_NAMES[kind] ?? kind };
  }),
  define('dyn', ['any'], (value, meter) => {
    meter.sawDynamic = true;
    return value;
  }),
];
