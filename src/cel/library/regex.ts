import { LRUCache } from 'lru-cache';
import type { RE2JS } from 're2js';
import { compilePattern, MAX_PATTERN_SIZE, patternSize } from '../../kube/regex.ts';
import type { Meter } from '../cost.ts';
import { runtimeError, undecidable } from '../errors.ts';
import { listOf } from '../values.ts';
import { define, type Overload } from './overload.ts';

const COMPILE_COST = 100;

interface Pattern {
  size: number;
  /** Set when it is first paid for; null if the pattern is not valid. */
  regex?: RE2JS | null;
}

const patterns = new LRUCache<string, Pattern>({
  max: 200,
  maxSize: 10 * MAX_PATTERN_SIZE,
  sizeCalculation: ({ size }, source) => 1 + size + source.length,
  memoMethod: (source) => {
    const size = patternSize(source);
    return size <= MAX_PATTERN_SIZE ? { size } : undecidable('a regular expression is too large');
  },
});

/** The compiled pattern, and a function that pays for one search over so many characters. */
function prepare(text: string, source: string, meter: Meter): [RE2JS, (length: number) => void] {
  meter.charge(Math.ceil((text.length + 1) / 10) * Math.ceil(source.length / 4));
  const pattern = patterns.memo(source);
  meter.compile(source, (pattern.size + 20) * COMPILE_COST);
  if (pattern.regex === undefined) pattern.regex = compilePattern(source);
  const regex = pattern.regex ?? runtimeError();
  return [regex, (length) => meter.work(50 + (length + 1) * (2 + regex.programSize() / 2))];
}

function matches(text: string, pattern: string, meter: Meter): boolean {
  const [regex, pay] = prepare(text, pattern, meter);
  pay(text.length);
  // test() would build a DFA, which can hold 8 MB for each cached pattern.
  return regex.matcher(text).find();
}

function findAll(text: string, pattern: string, limit: bigint, meter: Meter): string[] {
  const [regex, pay] = prepare(text, pattern, meter);
  const matcher = regex.matcher(text);
  const found: string[] = [];
  let end = -1;
  while (limit < 0 || found.length < limit) {
    pay(text.length - end);
    if (!matcher.find()) break;
    // Go skips an empty match that touches the match before it.
    if (matcher.end() > end) found.push(matcher.group() as string);
    end = matcher.end();
  }
  return found;
}

export const regex: Overload[] = [
  define('matches', ['string', 'string'], matches),
  define('.matches', ['string', 'string'], matches),
  define('.find', ['string', 'string'], (text, pattern, meter) => findAll(text, pattern, 1n, meter)[0] ?? ''),
  define('.findAll', ['string', 'string'], (text, pattern, meter) => listOf(findAll(text, pattern, -1n, meter))),
  define('.findAll', ['string', 'string', 'int'], (...args) => listOf(findAll(...args))),
];
