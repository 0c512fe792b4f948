/**
 * From Node 24 on, `JSON.parse` may read a key that has an escape as a similar key that it has met before, which has a
 * backslash (https://github.com/nodejs/node/issues/63785). A copy would then hold other data than the cluster.
 */
import { randomUUID } from 'node:crypto';
import { isObject } from '../json.ts';

/** A string, and the colon that makes it a key. */
const STRING = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?/g;
/** No key of a user's starts with this. */
const MARK = randomUUID();

/** A key that was misread always has a backslash, which few real keys do. */
export function mayHaveWrongKey(text: string, parsed: unknown): boolean {
  const unseen = text.includes('\\') && typeof parsed === 'object' ? [parsed] : [];
  while (unseen.length > 0) {
    const value = unseen.pop();
    if (isObject(value) && Object.keys(value).some((key) => key.includes('\\'))) return true;
    for (const inner of Object.values(value ?? {})) if (typeof inner === 'object') unseen.push(inner);
  }
  return false;
}

/** For a text that is known to be valid. Each key with an escape passes through the parser in hexadecimal. */
export function parseWithoutEscapedKeys(text: string, parse: (text: string) => unknown): unknown {
  const encode = (token: string, string: string, colon?: string): string =>
    colon && string.includes('\\') ? `"${MARK}${Buffer.from(string).toString('hex')}":` : token;
  return withDecodedKeys(parse(text.replace(STRING, encode)));
}

function withDecodedKeys(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withDecodedKeys);
  if (!isObject(value)) return value;
  const decode = (key: string): string =>
    key.startsWith(MARK) ? JSON.parse(Buffer.from(key.slice(MARK.length), 'hex').toString()) : key;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [decode(key), withDecodedKeys(inner)]));
}
