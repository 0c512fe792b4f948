import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { mismatch } from '../program.ts';
import { type CelList, itemsOf, type Kind, kindOf, listOf } from '../values.ts';
import { builtin, delegate } from './builtin.ts';
import { define, type Overload } from './overload.ts';

/** CEL counts code points, where JavaScript and the library count UTF-16 units. Mostly the two are the same. */
function codePoints(text: string, meter: Meter): string | string[] {
  if (!/[\ud800-\udbff]/.test(text)) return text;
  meter.work(text.length);
  return Array.from(text);
}

export function countCodePoints(text: string, meter: Meter): number {
  return codePoints(text, meter).length;
}

function substring(text: string, start: bigint, end: bigint | undefined, meter: Meter): string {
  const points = codePoints(text, meter);
  const stop = end ?? points.length;
  if (start < 0 || start > stop || stop > points.length) runtimeError();
  const part = points.slice(Number(start), Number(stop));
  return typeof part === 'string' ? part : part.join('');
}

function charAt(text: string, index: bigint, meter: Meter): string {
  const [first = ''] = substring(text, index, undefined, meter);
  return first;
}

/** A search can take the product of the two lengths. */
function payForSearch(text: string, part: string, meter: Meter): void {
  meter.work((text.length * part.length) / 20);
}

function search(method: 'indexOf' | 'lastIndexOf', text: string, part: string, from: bigint, meter: Meter): bigint {
  payForSearch(text, part, meter);
  if (from < 0) runtimeError();
  if (part === '') return from;
  if (from >= countCodePoints(text, meter)) return -1n;
  const found = text[method](part, substring(text, 0n, from, meter).length);
  return BigInt(found < 0 ? -1 : countCodePoints(text.slice(0, found), meter));
}

function lastIndexOf(text: string, part: string, meter: Meter): bigint {
  payForSearch(text, part, meter);
  const found = text.lastIndexOf(part);
  return BigInt(found < 0 ? -1 : countCodePoints(text.slice(0, found), meter));
}

/** `parts` cut down to `limit`, with the remainder in the last. A negative limit is none. */
function limited(parts: string[], separator: string, limit: bigint): string[] {
  if (limit < 0 || limit >= parts.length) return parts;
  const kept = Number(limit) - 1;
  return kept < 0 ? [] : [...parts.slice(0, kept), parts.slice(kept).join(separator)];
}

function pieces(text: string, separator: string, meter: Meter): string[] {
  payForSearch(text, separator, meter);
  meter.charge(text.length / 10);
  meter.work(10 + text.length);
  return separator === '' ? Array.from(text) : text.split(separator);
}

function split(text: string, separator: string, limit: bigint, meter: Meter): CelList {
  return listOf(limited(pieces(text, separator, meter), separator, limit));
}

function replace(text: string, old: string, replacement: string, count: bigint, meter: Meter): string {
  const parts = pieces(text, old, meter);
  const kept = limited(old === '' ? ['', ...parts, ''] : parts, old, count < 0 ? count : count + 1n);
  meter.work((kept.length * replacement.length) / 2);
  return kept.join(replacement);
}

function join(list: CelList, separator: string, meter: Meter): string {
  meter.work(list.size * 3);
  const parts = itemsOf(list).map((item) => (typeof item === 'string' ? item : mismatch([item], meter, 'join')));
  meter.charge(parts.reduce((length, part) => length + part.length + separator.length, 0) / 5);
  return parts.join(separator);
}

const quoteOne = builtin('strings.quote(a)');

/** The library would escape NUL, which Go leaves alone. */
function quote(text: string, meter: Meter): string {
  const parts = text.split('\0').map((part) => (quoteOne([part], meter) as string).slice(1, -1));
  return `"${parts.join('\0')}"`;
}

const formatOne = builtin('a.format([b])');

/** What each clause takes. The library writes doubles, lists and maps as a later version of the extension does. */
const CLAUSES: Record<string, Kind[]> = {
  '%s': ['string', 'int', 'uint', 'bool', 'null'],
  '%d': ['int', 'uint'],
  '%o': ['int', 'uint'],
  '%b': ['int', 'uint', 'bool'],
  '%x': ['int', 'uint', 'string'],
  '%X': ['int', 'uint', 'string'],
};

function format(template: string, list: CelList, meter: Meter): string {
  meter.work(template.length * 3);
  let next = 0;
  return template.replace(/%.?/gs, (clause) => {
    if (clause === '%%') return '%';
    const value = next < list.size ? list.at(next++) : runtimeError();
    if (!CLAUSES[clause]?.includes(kindOf(value))) undecidable('unsupported clause in format()');
    return formatOne([clause, value], meter) as string;
  });
}

export const strings: Overload[] = [
  define('.startsWith', ['string', 'string'], (text, part) => text.startsWith(part)),
  define('.endsWith', ['string', 'string'], (text, part) => text.endsWith(part)),
  define('.contains', ['string', 'string'], (text, part, meter) => {
    meter.charge(Math.ceil(text.length / 10) * Math.ceil(part.length / 10));
    payForSearch(text, part, meter);
    return text.includes(part);
  }),
  define('.charAt', ['string', 'int'], charAt),
  define('.substring', ['string', 'int'], (text, start, meter) => substring(text, start, undefined, meter)),
  define('.substring', ['string', 'int', 'int'], substring),
  define('.indexOf', ['string', 'string'], (text, part, meter) => search('indexOf', text, part, 0n, meter)),
  define('.indexOf', ['string', 'string', 'int'], (...args) => search('indexOf', ...args)),
  define('.lastIndexOf', ['string', 'string'], lastIndexOf),
  define('.lastIndexOf', ['string', 'string', 'int'], (...args) => search('lastIndexOf', ...args)),
  define('.split', ['string', 'string'], (text, separator, meter) => split(text, separator, -1n, meter)),
  define('.split', ['string', 'string', 'int'], split),
  define('.replace', ['string', 'string', 'string'], (text, old, by, meter) => replace(text, old, by, -1n, meter)),
  define('.replace', ['string', 'string', 'string', 'int'], replace),
  define('.format', ['string', 'list'], format),
  define('.join', ['list'], (list, meter) => join(list, '', meter)),
  define('.join', ['list', 'string'], join),
  ...['lowerAscii', 'upperAscii', 'trim'].flatMap((name) => delegate(`.${name}`, `a.${name}()`, ['string'])),
  define('strings.quote', ['string'], quote),
];
