import { randomUUID } from 'node:crypto';
import { configure } from 'safe-stable-stringify';
import { mayHaveWrongKey, parseWithoutEscapedKeys } from './escaped-keys.ts';

/** Finds every number that a double might round, and few other things. */
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;
/** Strings match too, so that their digits are passed over. So does one with no end, which keeps the time linear. */
const STRING_OR_LONG_INTEGER = /"[^"\\]*(?:\\.[^"\\]*)*"?|(?<![\w.+-])(-?[1-9]\d{15,})(?![\w.]|\s*:)/g;
/** No string of a user's starts with this. */
const MARK = randomUUID();

const stringifyBigints = configure({ deterministic: false });

/**
 * Like `JSON.parse`, but an integer beyond 2^53 becomes a bigint. It passes through the parser as a marked string.
 * Of the libraries for this, lossless-json takes forty times the text's size, and json-with-bigint fails on a string of
 * 12 MB on Node 20.
 */
export function parseExact<T>(text: string): T {
  const value = parseWithBigints(text);
  return (mayHaveWrongKey(text, value) ? parseWithoutEscapedKeys(text, parseWithBigints) : value) as T;
}

function parseWithBigints(text: string): unknown {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  const marked = text.replace(STRING_OR_LONG_INTEGER, (token, digits) => (digits ? `"${MARK}${digits}"` : token));
  return JSON.parse(marked, (_, value) =>
    typeof value === 'string' && value.startsWith(MARK) ? exactInteger(BigInt(value.slice(MARK.length))) : value,
  );
}

export function stringifyExact(value: object): string {
  try {
    return JSON.stringify(value);
  } catch {
    // The native function is several times faster, but refuses a bigint.
    return stringifyBigints(value) as string;
  }
}

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
