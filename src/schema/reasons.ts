import type { Schema, ValidationRule } from '../kube/types.ts';
import { acceptedTypes } from './structure.ts';

// The diff and the validator word a failure alike. No phrase holds a field's value.

export const REQUIRED = 'is required';
export const DUPLICATES = 'holds duplicates';
export const BAD_RESOURCE = 'is not valid for an embedded resource';
export const UNFIT_BOUND = 'has a bound that does not fit its type or format, which makes every value invalid';

const RULE_LENGTH = 80;

export function fails(keyword: string): string {
  return `fails ${keyword}`;
}

export function quoteRule({ rule }: ValidationRule): string {
  const line = rule.trim().replace(/\s+/g, ' ');
  return `the rule ${line.length > RULE_LENGTH ? `${line.slice(0, RULE_LENGTH)}...` : line}`;
}

function withArticle(type: string): string {
  if (type === 'null') return type;
  return /^[aeiou]/.test(type) ? `an ${type}` : `a ${type}`;
}

/** `held` is absent where it is not known. */
export function wrongType(held: string | undefined, schema: Schema): string {
  const expected = schema.type === 'number' ? 'a number' : acceptedTypes(schema).map(withArticle).join(' or ');
  return `holds ${held ? withArticle(held) : 'another type'} where ${expected} is expected`;
}
