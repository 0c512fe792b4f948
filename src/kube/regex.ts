import { RE2JS, RE2JSSyntaxException } from 're2js';

/** A larger pattern takes too much time and memory to compile. */
export const MAX_PATTERN_SIZE = 20_000;
/** Each repetition of a class such as `\pL` copies its table. */
const UNICODE_CLASS_SIZE = 40;
const ATOM = /\\[pPx]\{[^}]{0,40}\}|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]\\])*\]?|\{(\d+)(?:,(\d*))?\}|./gs;

/** What it takes to build a class's Unicode tables. Folding the case of a range visits every character in it. */
function tablesOf(atom: string, foldsCase: boolean): number {
  const wideRanges = foldsCase ? atom.split(/-(?:\\x\{|[^\0-\x7f])/).length - 1 : 0;
  return (atom.split(/\\p/i).length - 1) * 100 + wideRanges * 1500;
}

/** About how many instructions a pattern compiles to, which is needed before it is compiled. */
export function patternSize(pattern: string): number {
  if (pattern.length > MAX_PATTERN_SIZE) return pattern.length;
  const foldsCase = /\(\?[a-zU]{0,3}i/.test(pattern);
  const enclosing: number[] = [];
  let [size, last] = [0, 0];
  for (const [atom, min, max] of pattern.matchAll(ATOM)) {
    if (atom === '(') {
      enclosing.push(size);
    } else if (atom === ')') {
      last = size - (enclosing.pop() ?? size);
    } else if (min === undefined) {
      last = /\\p/i.test(atom) ? UNICODE_CLASS_SIZE : 1;
      size += last + atom.length + tablesOf(atom, foldsCase);
    } else {
      // RE2 refuses larger counts by itself.
      const repeated = last * Math.min(Math.max(Number(max || min), 1), 1000);
      size += repeated - last;
      last = repeated;
    }
  }
  return size;
}

/** Null if the pattern is not valid. */
export function compilePattern(source: string): RE2JS | null {
  try {
    return RE2JS.compile(source);
  } catch (error) {
    if (error instanceof RE2JSSyntaxException) return null;
    throw error;
  }
}
