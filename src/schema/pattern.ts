import type { RE2JS } from 're2js';
import { memoize } from '../kube/json.ts';
import { compilePattern, MAX_PATTERN_SIZE, patternSize } from '../kube/regex.ts';
import type { Schema } from '../kube/types.ts';

/** A pattern is too costly for a value, or cannot be compiled. */
export class PatternError extends Error {}

/** Matching takes at most the pattern's size times the text's length in steps. */
const MAX_STEPS = 5e7;

/** A pattern, or why it is refused. It grows by megabytes as it is used, so it lives no longer than its schema. */
const compile = memoize(({ pattern = '' }: Schema): RE2JS | string => {
  if (patternSize(pattern) > MAX_PATTERN_SIZE) return 'has a pattern that is too large to compile';
  return compilePattern(pattern) ?? 'has a pattern that cannot be compiled';
});

export function matchesPattern(schema: Schema, text: string): boolean {
  if (!schema.pattern) return true;
  const pattern = compile(schema);
  if (typeof pattern === 'string') throw new PatternError(pattern);
  if (pattern.programSize() * text.length > MAX_STEPS) throw new PatternError('is too long for its pattern to be run');
  return pattern.test(text);
}
