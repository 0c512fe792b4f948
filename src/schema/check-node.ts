import stringify from 'safe-stable-stringify';
import { isObject, own } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { COMBINATORS, isUnique } from './keyword-diff.ts';
import { checkKeywords } from './keywords.ts';
import { invalidResourceFields } from './object-meta.ts';
import { checkDepth } from './path.ts';
import { PatternError } from './pattern.ts';
import { isRatcheted, type Place } from './place.ts';
import { BAD_RESOURCE, DUPLICATES, fails } from './reasons.ts';
import { declaredField, listKeys } from './structure.ts';

/** `invalid`: only creating the object is refused. `stuck`: so is every update, or every server-side apply. */
export type Outcome = 'invalid' | 'stuck' | 'unknown';

export interface Problem {
  outcome: Outcome;
  reason: string;
  /** The part of the value that it is about. */
  below?: string[];
  wrongType?: boolean;
}

/** Checks the value against its own node, leaving out child nodes and CEL rules. */
export function checkNode(place: Place): Problem[] {
  try {
    const problems = checkKeywords(place.schema, place.value).map(({ reason, field, wrongType }): Problem => {
      if (wrongType) return { outcome: 'stuck', reason, wrongType };
      return { outcome: unlessRatcheted(place), reason, below: field === undefined ? [] : [field] };
    });
    if (place.value === null) return problems;
    return [...problems, ...checkCombinators(place), ...checkExtensions(place)];
  } catch (error) {
    if (error instanceof PatternError) return [{ outcome: 'unknown', reason: error.message }];
    throw error;
  }
}

export function unlessRatcheted(place: Place): Outcome {
  return isRatcheted(place) ? 'invalid' : 'stuck';
}

function checkExtensions({ schema, value, depth }: Place): Problem[] {
  // An update may keep duplicates if the old object had any.
  if (Array.isArray(value) && hasDuplicates(schema, value)) return [{ outcome: 'invalid', reason: DUPLICATES }];
  if (!schema['x-kubernetes-embedded-resource'] || !isObject(value) || depth === 0) return [];
  return invalidResourceFields(value).map((below) => ({ outcome: 'stuck', reason: BAD_RESOURCE, below }));
}

function hasDuplicates(schema: Schema, list: Json[]): boolean {
  if (!isUnique(schema)) return false;
  const keys = listKeys(schema);
  const identity = (item: Json): unknown => keys?.map((key) => (isObject(item) ? own(item, key) : undefined)) ?? item;
  return new Set(list.map((item) => stringify(identity(item)))).size < list.length;
}

type Combinator = (typeof COMBINATORS)[number];

/** Ratcheting does not look inside a combinator, so it fails as a whole. */
function checkCombinators(place: Place): Problem[] {
  const failed = COMBINATORS.filter((keyword) => !holds(keyword, place.schema, place.value, place.depth));
  return failed.map((keyword) => ({ outcome: unlessRatcheted(place), reason: fails(keyword) }));
}

function holds(keyword: Combinator, schema: Schema, value: Json, depth: number): boolean {
  const given = schema[keyword];
  if (!given) return true;
  const branches = Array.isArray(given) ? given : [given];
  if (branches.length === 0) return true;
  const matches = branches.filter((branch) => satisfies(branch, value, depth + 1)).length;
  return { allOf: matches === branches.length, anyOf: matches > 0, oneOf: matches === 1, not: matches === 0 }[keyword];
}

function satisfies(branch: Schema | undefined, value: Json, depth: number): boolean {
  if (!branch) return true;
  checkDepth(depth);
  if (checkKeywords(branch, value).length > 0) return false;
  if (value === null) return true;
  if (!COMBINATORS.every((keyword) => holds(keyword, branch, value, depth))) return false;
  if (Array.isArray(value)) return value.every((item) => satisfies(branch.items, item, depth + 1));
  return (
    !isObject(value) ||
    Object.entries(value).every(([key, field]) => satisfies(declaredField(branch, key), field, depth + 1))
  );
}
