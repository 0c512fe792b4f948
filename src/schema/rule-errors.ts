import { own } from '../kube/json.ts';
import type { Schema, ValidationRule } from '../kube/types.ts';
import { mapValues } from './structure.ts';

export type Likelihood = 'yes' | 'rarely' | 'no';

const STRING = /'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"/g;
/** A longer rule is not worth the search. */
const MAX_LENGTH = 1000;
const SAFE_WORDS = ['self', 'true', 'false', 'in', 'size', 'matches', 'startsWith', 'endsWith', 'contains'];

/**
 * Whether a rule can do worse than be false, judging by its text.
 * Ratcheting forgives neither a rule that ends in an error nor one that names `oldSelf`.
 */
export function escapesRatcheting({ rule }: ValidationRule, schema: Schema): Likelihood {
  if (rule.length > MAX_LENGTH) return 'yes';
  if (![schema, schema.items, mapValues(schema)].every((node) => !node || isPlain(node))) return 'yes';
  const plainField = (name: string): boolean => isPlain(own(schema.properties, name) ?? {});
  const tested = rule
    .replace(STRING, '0')
    .replace(/\bhas\(self\.(\w+)\)/g, (text, name: string) => (plainField(name) ? 'true' : text));
  if (onlyCompares(tested)) return 'no';
  // An object that is older than the requirement may lack a required field.
  const isThere = (name: string): boolean => plainField(name) && schema.required?.includes(name) === true;
  const read = tested.replace(/\bself\.(\w+)/g, (text, name: string) => (isThere(name) ? '0' : text));
  return onlyCompares(read) ? 'rarely' : 'yes';
}

/** No arithmetic, indexing, field selection or function that can fail. */
function onlyCompares(text: string): boolean {
  const words = text.match(/\b[A-Za-z_]\w*/g) ?? [];
  const selects = /[\w)\]]\s*\[|\.\s*[A-Za-z_]\w*\b(?!\()/.test(text.replace(/\bin\b/g, ','));
  return !selects && /^[\w\s<>=!&|().,[\]?:]*$/.test(text) && words.every((word) => SAFE_WORDS.includes(word));
}

/** CEL parses a string that has a format, and that can fail. */
function isPlain({ type, format, nullable }: Schema): boolean {
  return type !== undefined && !nullable && (type !== 'string' || !format);
}
