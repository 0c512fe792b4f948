import { JSONParse } from 'json-with-bigint';
import { configure } from 'safe-stable-stringify';

/** Finds every number that a double might round, and few other things. */
const LONG_NUMBER = /(?:^|[:,[])\s*-?\d{16}/;

/** On Node 20, the one in json-with-bigint would alter a string that ends in `"1n`. */
const stringifyBigints = configure({ deterministic: false });

/** Like `JSON.parse`, but an integer beyond 2^53 becomes a bigint. */
export function parseExact<T>(text: string): T {
  return LONG_NUMBER.test(text) ? JSONParse(text) : JSON.parse(text);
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
