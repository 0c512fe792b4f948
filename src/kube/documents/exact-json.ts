import { isInteger, parse, stringify } from 'lossless-json';

/** Finds every number that a double might round, and few other things. */
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a bigint. */
export function parseExact<T>(text: string): T {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  return parse(text, undefined, {
    parseNumber: (digits) => (isInteger(digits) ? exactInteger(BigInt(digits)) : Number(digits)),
    onDuplicateKey: ({ newValue }) => newValue,
  }) as T;
}

export function stringifyExact(value: object): string {
  try {
    return JSON.stringify(value);
  } catch {
    // The native function is several times faster, but refuses a bigint.
    return stringify(value) as string;
  }
}

export function exactInteger(value: bigint): number | bigint {
  return Number.isSafeInteger(Number(value)) ? Number(value) : value;
}
