import { isIPv4, isIPv6 } from 'node:net';
import { parseDate, parseDuration } from './time.ts';

// The string formats as the API server checks them, which is seldom as their standards say.
// Every pattern here takes time linear in its input, or is given a short one.

type FitsFormat = (text: string) => boolean;

const matching =
  (pattern: RegExp): FitsFormat =>
  (text) =>
    pattern.test(text);

function uuid(version = '[0-9a-f]', variant = '[0-9a-f]'): FitsFormat {
  const hex = (count: number): string => `[0-9a-f]{${count}}`;
  return matching(new RegExp(`^${hex(8)}-?${hex(4)}-?${version}${hex(3)}-?${variant}${hex(3)}-?${hex(12)}$`, 'i'));
}

const isDate: FitsFormat = (text) => parseDate(text) !== undefined;

function isDateTime(text: string): boolean {
  const [date = '', time = ''] = text.toLowerCase().split('t', 2);
  return isDate(date) && /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d([^\n]\d+)?(z|[+-]\d\d:\d\d)$/.test(time);
}

function isHostname(text: string): boolean {
  const labels = text.split('.');
  if (Buffer.byteLength(text) > 255 || labels.some((label) => Buffer.byteLength(label) > 63)) return false;
  // A name without a dot may have a hyphen only in second place.
  if (labels.length === 1) return /^[\d\p{S}\p{L}]-?[\d\p{S}\p{L}]*$/u.test(text);
  const isLabel = matching(/^(?!-)[-\d\p{S}\p{L}]+(?<!-)$/u);
  return /^\p{L}{2,}$/u.test(labels.pop() ?? '') && labels.every(isLabel);
}

const isStrictIPv6: FitsFormat = (text) => text.length <= 45 && !text.includes('%') && isIPv6(text);

/** `ipv4` and `cidr` tolerate leading zeros. */
function addressBits(text: string): number | undefined {
  const address = text.replace(/(?<=^|[.:])0+(?=[\da-f])/gi, '');
  if (isIPv4(address)) return 32;
  return isStrictIPv6(address) ? 128 : undefined;
}

function isCidr(text: string): boolean {
  const [, address = '', length] = /^([^/]*)\/(\d+)$/.exec(text) ?? [];
  return Number(length) <= (addressBits(address) ?? -1);
}

function isMac(text: string): boolean {
  const grouped = /^[\da-f]{2}([:-])[\da-f]{2}(\1[\da-f]{2}){4,18}$|^[\da-f]{4}(\.[\da-f]{4}){2,9}$/i.test(text);
  return grouped && [12, 16, 40].includes(text.replace(/[:.-]/g, '').length);
}

const BAD_ESCAPE = /%(?![\da-f]{2})/i;

/** An absolute URI or an absolute path. */
function isUri(text: string): boolean {
  if (text === '*') return true;
  if (/[^ -~\u0080-\uffff]/.test(text)) return false;
  const [, scheme, rest = ''] = /^([a-z][a-z\d+.-]*:)?([^?]*)/i.exec(text) ?? [];
  if (!rest.startsWith('/')) return scheme !== undefined;
  const authority = scheme && /^\/\/([^/]*)/.exec(rest)?.[1];
  return !BAD_ESCAPE.test(rest) && (!authority || isAuthority(authority));
}

function isAuthority(authority: string): boolean {
  const at = authority.lastIndexOf('@');
  const host = authority.slice(at + 1);
  if (/[^\w.:~!$&'()*+,;=%@-]/.test(authority.slice(0, Math.max(at, 0)))) return false;
  if (/[ #\\^`{|}]|%(?!25)[0-7]/.test(host)) return false;
  if (host.startsWith('[')) return /\](:\d*)?$/.test(host);
  return !host.includes(':') || /:\d*$/.test(host);
}

const ATOM = String.raw`[\w!#$%&'*+/=?^\x60{|}~\u0080-\uffff-]`;
const DOTTED = String.raw`${ATOM}+(\.${ATOM}+)*`;
const QUOTED = String.raw`"([^"\\\r\n]|\\.)+"`;
const ADDRESS = String.raw`(${DOTTED}|${QUOTED})@[ \t]*(${DOTTED}|\[[\da-fA-F.:]+\])`;
const DISPLAY_NAME = String.raw`(${ATOM}|[. \t]|""|${QUOTED})*`;
const EMAIL = new RegExp(String.raw`^(${ADDRESS}|${DISPLAY_NAME}<[ \t]*${ADDRESS}>)([ \t]*\([^()]*\))*$`);

function digitsOf(text: string): number[] {
  return [...text].map((digit) => (digit === 'X' ? 10 : Number(digit)));
}

function isbn(pattern: RegExp, weight: (index: number) => number, modulus: number): FitsFormat {
  return (text) => {
    const code = text.replace(/[\t\n\f\r -]/g, '');
    return pattern.test(code) && digitsOf(code).reduce((sum, digit, i) => sum + digit * weight(i), 0) % modulus === 0;
  };
}
const isIsbn10 = isbn(/^\d{9}[\dX]$/, (index) => index + 1, 11);
const isIsbn13 = isbn(/^\d{13}$/, (index) => (index % 2 ? 3 : 1), 10);

const CARD =
  /^(4\d{12}(\d{3})?|(5[1-5]\d\d|6011|65\d\d|35\d\d)\d{12}|(3[47]\d\d|2131|1800)\d{11}|3(0[0-5]|[68]\d)\d{11})$/;

function isCreditCard(text: string): boolean {
  const number = text.replace(/\D/g, '');
  const luhn = (sum: number, digit: number, i: number): number => sum + (i % 2 && digit < 9 ? (digit * 2) % 9 : digit);
  return CARD.test(number) && digitsOf(number).reverse().reduce(luhn, 0) % 10 === 0;
}

const CHANNEL = String.raw`[\t\n\f\r ]*(25[0-5]|(2[0-4]|1\d|[1-9])?\d)[\t\n\f\r ]*`;

export const FORMATS: Record<string, FitsFormat> = {
  bsonobjectid: matching(/^[\da-f]{24}$/i),
  byte: (text) => text.length % 4 === 0 && /^[A-Za-z\d+/]+={0,2}$/.test(text),
  cidr: isCidr,
  creditcard: isCreditCard,
  date: isDate,
  datetime: isDateTime,
  duration: (text) => parseDuration(text) !== undefined,
  email: (text) => EMAIL.test(text.trim()),
  hexcolor: matching(/^#?([\da-f]{3}){1,2}$/i),
  hostname: isHostname,
  ipv4: (text) => text.includes('.') && addressBits(text) !== undefined,
  ipv6: isStrictIPv6,
  isbn: (text) => isIsbn10(text) || isIsbn13(text),
  isbn10: isIsbn10,
  isbn13: isIsbn13,
  mac: isMac,
  rgbcolor: matching(new RegExp(String.raw`^rgb\(${CHANNEL},${CHANNEL},${CHANNEL}\)$`)),
  ssn: matching(/^\d{3}[- ]\d\d[- ]\d{4}$/),
  uri: isUri,
  uuid: uuid(),
  uuid3: uuid('3'),
  uuid4: uuid('4', '[89ab]'),
  uuid5: uuid('5', '[89ab]'),
};

/** The key in `FORMATS`, or undefined for a format that the API server ignores. */
export function checkedFormat(format: string | undefined): string | undefined {
  const name = format?.replaceAll('-', '');
  return name && Object.hasOwn(FORMATS, name) ? name : undefined;
}
