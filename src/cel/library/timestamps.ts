import { LRUCache } from 'lru-cache';
import { type Instant, parseGoDuration, parseTimestamp, SECOND } from '../../kube/time.ts';
import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { duration, type Kinds } from '../values.ts';
import { define, type Overload } from './overload.ts';

const MILLISECOND = 1_000_000n;
const DAY_MS = 86_400_000;
/** The years 1 to 9999. */
export const FIRST_INSTANT = -62_135_596_800n * SECOND;
const END_INSTANT = 253_402_300_800n * SECOND;

function timestamp({ nanos, offset }: Instant): Kinds['timestamp'] {
  return nanos >= FIRST_INSTANT && nanos < END_INSTANT ? { kind: 'timestamp', nanos, offset } : runtimeError();
}

function shift({ nanos, offset }: Instant, by: bigint): Kinds['timestamp'] {
  return timestamp({ nanos: nanos + by, offset });
}

function floorDivide(nanos: bigint, unit: bigint): bigint {
  return nanos / unit - (nanos % unit < 0n ? 1n : 0n);
}

/** A date whose UTC fields are those of a clock so many seconds east. The library's depend on the process's zone. */
function wallClock({ nanos }: Instant, seconds: number): Date {
  return new Date(Number(floorDivide(nanos, MILLISECOND)) + seconds * 1000);
}

const zones = new LRUCache<string, Intl.DateTimeFormat>({
  max: 16,
  memoMethod: (timeZone) => {
    try {
      return new Intl.DateTimeFormat('en-US', { timeZone, timeZoneName: 'longOffset' });
    } catch {
      return undecidable('an unknown time zone');
    }
  },
});

/** Seconds east of UTC, for a zone's name or an offset such as `-08:00`. */
function offsetOf(zone: string, instant: Instant, meter: Meter): number {
  let text = zone;
  if (!zone.includes(':')) {
    meter.work(10_000);
    text =
      zones
        .memo(zone || 'UTC')
        .format(wallClock(instant, 0))
        .split('GMT')[1] || '0:0';
  }
  const [, sign, hours, minutes, seconds = 0] =
    /^([+-]?)(\d\d?):(\d\d?)(?::(\d\d))?$/.exec(text) ?? undecidable('an unknown time zone');
  return (sign === '-' ? -1 : 1) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}

function formatTimestamp(instant: Instant, meter: Meter): string {
  meter.work(100);
  const fraction = `.${String(instant.nanos - floorDivide(instant.nanos, SECOND) * SECOND).padStart(9, '0')}`;
  const minutes = Math.abs(instant.offset);
  const zone = [Math.trunc(minutes / 60), minutes % 60].map((part) => String(part).padStart(2, '0')).join(':');
  const suffix = minutes === 0 ? 'Z' : `${instant.offset < 0 ? '-' : '+'}${zone}`;
  const clock = wallClock(instant, instant.offset * 60).toISOString();
  return clock.slice(0, -5) + fraction.replace(/\.?0*$/, '') + suffix;
}

function formatDuration({ nanos }: Kinds['duration']): string {
  const seconds = Number(nanos / SECOND) + Number(nanos % SECOND) / 1e9;
  return `${Math.abs(seconds) < 1e-6 && nanos !== 0n ? seconds.toFixed(9).replace(/0+$/, '') : seconds}s`;
}

const FIELDS: Record<string, (clock: Date) => number> = {
  getFullYear: (clock) => clock.getUTCFullYear(),
  getMonth: (clock) => clock.getUTCMonth(),
  getDate: (clock) => clock.getUTCDate(),
  getDayOfMonth: (clock) => clock.getUTCDate() - 1,
  getDayOfWeek: (clock) => clock.getUTCDay(),
  getDayOfYear: (clock) => (clock.getTime() - new Date(clock).setUTCMonth(0, 1)) / DAY_MS,
  getHours: (clock) => clock.getUTCHours(),
  getMinutes: (clock) => clock.getUTCMinutes(),
  getSeconds: (clock) => clock.getUTCSeconds(),
  getMilliseconds: (clock) => clock.getUTCMilliseconds(),
};

const UNITS = { getHours: 3600n * SECOND, getMinutes: 60n * SECOND, getSeconds: SECOND, getMilliseconds: MILLISECOND };

export const timestamps: Overload[] = [
  define('duration', ['string'], (text, meter) => {
    meter.work(50 + text.length * 15);
    return duration(parseGoDuration(text) ?? runtimeError());
  }),
  define('timestamp', ['string'], (text, meter) => {
    meter.work(100);
    return timestamp(parseTimestamp(text) ?? runtimeError());
  }),
  define('timestamp', ['int'], (seconds) => timestamp({ nanos: seconds * SECOND, offset: 0 })),
  define('int', ['timestamp'], ({ nanos }) => floorDivide(nanos, SECOND)),
  define('int', ['duration'], ({ nanos }) => nanos),
  define('string', ['timestamp'], formatTimestamp),
  define('string', ['duration'], formatDuration),

  define('_+_', ['duration', 'duration'], (left, right) => duration(left.nanos + right.nanos)),
  define('_+_', ['timestamp', 'duration'], (instant, { nanos }) => shift(instant, nanos)),
  define('_+_', ['duration', 'timestamp'], ({ nanos }, instant) => shift(instant, nanos)),
  define('_-_', ['duration', 'duration'], (left, right) => duration(left.nanos - right.nanos)),
  define('_-_', ['timestamp', 'timestamp'], (left, right) => duration(left.nanos - right.nanos)),
  define('_-_', ['timestamp', 'duration'], (instant, { nanos }) => shift(instant, -nanos)),

  ...Object.entries(UNITS).map(([name, unit]) => define(`.${name}`, ['duration'], ({ nanos }) => nanos / unit)),
  ...Object.entries(FIELDS).flatMap(([name, field]) => [
    define(`.${name}`, ['timestamp'], (instant) => BigInt(field(wallClock(instant, 0)))),
    define(`.${name}`, ['timestamp', 'string'], (instant, zone, meter) =>
      BigInt(field(wallClock(instant, offsetOf(zone, instant, meter)))),
    ),
  ]),
];
