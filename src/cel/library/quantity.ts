import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { fitsInt, type Kinds } from '../values.ts';
import { define, type Overload, ordering } from './overload.ts';

type Quantity = Kinds['quantity'];

const QUANTITY = /^(?!$)([+-]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?\d+))?$/;
const NANO = -9;
const MAX_DIGITS = 100;
const COST = 50;

const power = (exponent: number): bigint => 10n ** BigInt(exponent);
const MAX_BINARY = (2n ** 63n - 1n) * power(9);

/** `scale` is dropped if the quantity does not fit an int64 at that scale. */
function quantityOf(nanos: bigint, scale: number | undefined, isSum = false): Quantity {
  const fits = scale !== undefined && scale >= NANO && fitsInt(nanos / power(scale - NANO));
  return { kind: 'quantity', id: String(nanos), nanos, scale: fits ? scale : undefined, isSum };
}

/** `units` times ten to the `scale`, rounded up to whole nanos. */
function toNanos(units: bigint, scale: number): bigint {
  if (scale >= NANO) return units * power(scale - NANO);
  const divisor = power(NANO - scale);
  return (units + divisor - 1n) / divisor;
}

function parseQuantity(text: string, meter: Meter): Quantity | undefined {
  meter.work(2 * COST + text.length);
  const match = QUANTITY.exec(text);
  if (!match) return undefined;
  const [, sign, whole = '', fraction = '', binary, decimal = ' ', written] = match;
  const exponent = written ? Number(written) : 3 * 'num kMGTPE'.indexOf(decimal) + NANO;
  if (text.length > MAX_DIGITS || Math.abs(exponent) > MAX_DIGITS) undecidable('a quantity is too large');
  const kibis = binary ? 'KMGTPE'.indexOf(binary) + 1 : 0;
  const scale = exponent - fraction.length;
  // Whether the API server holds it in an int64 depends on how it is written, and decides isInteger().
  const digits = Math.max(whole.replace(/^0+/, '').length, 1) + fraction.length;
  const isCompact = scale >= NANO && (binary ? fraction === '' && digits + 3 * kibis <= 14 : digits <= 18);
  if (!isCompact && whole + fraction === '') return undefined;
  const exact = toNanos(BigInt(whole + fraction) * 1024n ** BigInt(kibis), scale);
  const nanos = binary && exact > MAX_BINARY ? MAX_BINARY : exact;
  return quantityOf(sign === '-' ? -nanos : nanos, isCompact ? scale : undefined);
}

function scaleOfSum(left: Quantity, right: Quantity): number | undefined {
  if (left.scale === undefined || right.scale === undefined) return undefined;
  if (right.nanos === 0n) return left.scale;
  return left.nanos === 0n ? right.scale : Math.min(left.scale, right.scale);
}

function adding(name: string, sign: bigint): Overload[] {
  const add = (left: Quantity, right: Quantity, meter: Meter): Quantity => {
    meter.work(COST);
    return quantityOf(left.nanos + sign * right.nanos, scaleOfSum(left, right), true);
  };
  return [
    define(name, ['quantity', 'quantity'], add),
    define(name, ['quantity', 'int'], (left, right, meter) => add(left, quantityOf(toNanos(right, 0), 0), meter)),
  ];
}

function integerOf({ nanos, scale = NANO }: Quantity): bigint | undefined {
  const whole = nanos / power(-NANO);
  return scale >= 0 && fitsInt(whole) ? whole : undefined;
}

export const quantity: Overload[] = [
  define('isQuantity', ['string'], (text, meter) => parseQuantity(text, meter) !== undefined),
  define('quantity', ['string'], (text, meter) => parseQuantity(text, meter) ?? runtimeError()),
  define('sign', ['quantity'], ({ nanos }) => BigInt(Math.sign(Number(nanos)))),
  define('.isInteger', ['quantity'], (value) => integerOf(value) !== undefined),
  define('.asInteger', ['quantity'], (value) => integerOf(value) ?? runtimeError()),
  define('.asApproximateFloat', ['quantity'], ({ nanos, scale = NANO }, meter) => {
    meter.work(COST);
    return Number(nanos / power(scale - NANO)) * Number(`1e${scale}`);
  }),
  ...adding('.add', 1n),
  ...adding('.sub', -1n),
  ...ordering('quantity', (left, right) => Number(left.nanos - right.nanos)),
];
