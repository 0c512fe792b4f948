/** Dates and durations as Go reads them. Each parser returns undefined for text that Go refuses. */

export const SECOND = 1_000_000_000n;
const MAX_INT64 = 2n ** 63n - 1n;

export interface Instant {
  /** Since the Unix epoch. */
  readonly nanos: bigint;
  /** Minutes east of UTC, as it was written. */
  readonly offset: number;
}

/** A `format: date`. */
export function parseDate(text: string): Instant | undefined {
  if (!/^\d{4}-\d\d-\d\d$/.test(text)) return undefined;
  const date = new Date(text);
  // JavaScript rolls 30 February over into March.
  if (date.getUTCDate() !== Number(text.slice(8))) return undefined;
  return { nanos: BigInt(date.getTime()) * 1_000_000n, offset: 0 };
}

const TIMESTAMP =
  /^(.{10})T([01]?\d|2[0-3]):([0-5]\d):([0-5]\d)(?:[.,](\d+))?(?:Z|([+-])([01]\d|2[0-4]):([0-5]\d|60))$/;

/** RFC 3339, with the liberties that Go takes. */
export function parseTimestamp(text: string): Instant | undefined {
  const [, date = '', hour, minute, second, fraction = '', sign, zoneHour, zoneMinute] = TIMESTAMP.exec(text) ?? [];
  const day = parseDate(date);
  if (!day) return undefined;
  const offset = sign ? Number(`${sign}1`) * (Number(zoneHour) * 60 + Number(zoneMinute)) : 0;
  const seconds = (Number(hour) * 60 + Number(minute) - offset) * 60 + Number(second);
  return { nanos: day.nanos + BigInt(seconds) * SECOND + BigInt(fraction.slice(0, 9).padEnd(9, '0')), offset };
}

/** A `format: date-time` as a rule reads it. The format's own check accepts different texts. */
export function parseDateTime(text: string): Instant | undefined {
  return text === '' ? { nanos: 0n, offset: 0 } : (parseTimestamp(text) ?? parseTimestamp(`${text}Z`));
}

const UNITS: [names: RegExp, nanos: bigint][] = [
  [/^(ns$|nano)/, 1n],
  [/^([uµμ]s$|micro)/, 1000n],
  [/^(ms$|milli)/, 1_000_000n],
  [/^(s$|sec)/, SECOND],
  [/^(m$|min)/, 60n * SECOND],
  [/^(hr?$|hour)/, 3600n * SECOND],
  [/^(d$|day)/, 86_400n * SECOND],
  [/^(wk?$|week)/, 604_800n * SECOND],
];

const unitOf = (name: string): bigint | undefined => UNITS.find(([names]) => names.test(name))?.[1];

/** Digits as a number. One too long for 64 bits is cut short, and is still too large. */
export function parseDigits(digits: string): bigint {
  return BigInt(digits.replace(/^0+/, '').slice(0, 21));
}

/** Nanoseconds in a text such as `-1h30.5s`. */
export function parseGoDuration(text: string): bigint | undefined {
  const body = text.replace(/^[+-]/, '');
  if (body === '0') return 0n;
  let total = 0n;
  let read = 0;
  for (const [term, whole = '', fraction = '', name = ''] of body.matchAll(
    /(?=\.?\d)(\d*)(?:\.(\d*))?([nuµμm]?s|m|h)/gy,
  )) {
    const unit = unitOf(name) as bigint;
    // Go keeps as many digits of a fraction as fit in 63 bits, and scales them as a double.
    const digits = fraction.slice(0, parseDigits(fraction.slice(0, 19)) > MAX_INT64 ? 18 : 19);
    total += parseDigits(whole) * unit + BigInt(Math.trunc(Number(digits) * (Number(unit) / 10 ** digits.length)));
    read += term.length;
  }
  const nanos = text.startsWith('-') ? -total : total;
  return read > 0 && read === body.length && BigInt.asIntN(64, nanos) === nanos ? nanos : undefined;
}

/** Nanoseconds in a `format: duration`: Go's syntax, or any text with a term such as `3 days` in it. */
export function parseDuration(text: string): bigint | undefined {
  let total = parseGoDuration(text);
  if (total !== undefined) return total;
  for (const [, digits = '', name = ''] of text.matchAll(/(?<!\d)(\d+)[\t\n\f\r ]*([A-Za-zµ]+)/g)) {
    const count = parseDigits(digits);
    if (count > MAX_INT64) return undefined;
    const unit = unitOf(name.toLowerCase());
    if (unit) total = BigInt.asIntN(64, (total ?? 0n) + count * unit);
  }
  return total;
}

/** As Kubernetes writes a time: in UTC, to the second. */
export function timestamp(time: number): string {
  return `${new Date(time).toISOString().slice(0, 19)}Z`;
}
