import { parseDigits } from '../../kube/time.ts';
import type { Meter } from '../cost.ts';
import { runtimeError } from '../errors.ts';
import type { Kinds } from '../values.ts';
import { define, type Overload, ordering } from './overload.ts';

// npm's semver differs from Go's: it takes a leading v and spaces, and no number above 2^53.

type Semver = Kinds['semver'];

const isDigits = (part: string): boolean => /^\d+$/.test(part);
const isNumber = (part: string): boolean => /^(0|[1-9]\d*)$/.test(part) && parseDigits(part) < 2n ** 64n;

/** Drops a leading v and leading zeros, and fills in a missing minor or patch number. */
function normalize(text: string): string {
  const parts = text.replace(/^v/, '').split('.');
  const trimmed = parts.map((part, at) => (at < 3 && part.length > 1 ? `0${part}`.replace(/^0+(?=\d)/, '') : part));
  if (parts.length < 3 && /[+-]/.test(text)) return '';
  return [...trimmed, '0', '0'].slice(0, Math.max(parts.length, 3)).join('.');
}

function parseSemver(written: string, normalized: boolean, meter: Meter): Semver | undefined {
  meter.work(100 + written.length * 10);
  const text = normalized ? normalize(written) : written;
  const match = /^((\d+)\.(\d+)\.(\d+)(?:-([a-z\d.-]+))?)(?:\+([a-z\d.-]+))?$/i.exec(text);
  if (!match) return undefined;
  const release = match.slice(2, 5);
  const prerelease = match[5]?.split('.') ?? [];
  const parts = [...release, ...prerelease];
  if (!parts.filter(isDigits).every(isNumber) || [...parts, ...(match[6]?.split('.') ?? [])].includes('')) {
    return undefined;
  }
  return { kind: 'semver', id: match[1] as string, parts };
}

function compareParts(left: string, right: string): number {
  if (isDigits(left) !== isDigits(right)) return isDigits(left) ? -1 : 1;
  if (isDigits(left) && left.length !== right.length) return left.length - right.length;
  return left < right ? -1 : 1;
}

function compare({ parts: left }: Semver, { parts: right }: Semver, meter: Meter): number {
  meter.work(10 + left.length);
  const at = left.findIndex((part, index) => index < right.length && part !== right[index]);
  if (at >= 0) return compareParts(left[at] as string, right[at] as string);
  // A release comes after its prereleases.
  return left.length === 3 || right.length === 3 ? right.length - left.length : left.length - right.length;
}

export const semver: Overload[] = [
  define('isSemver', ['string'], (text, meter) => parseSemver(text, false, meter) !== undefined),
  define('isSemver', ['string', 'bool'], (...args) => parseSemver(...args) !== undefined),
  define('semver', ['string'], (text, meter) => parseSemver(text, false, meter) ?? runtimeError()),
  define('semver', ['string', 'bool'], (...args) => parseSemver(...args) ?? runtimeError()),
  ...['.major', '.minor', '.patch'].map((name, at) =>
    define(name, ['semver'], ({ parts }) => BigInt.asIntN(64, BigInt(parts[at] as string))),
  ),
  ...ordering('semver', compare),
];
