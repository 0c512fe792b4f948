import { isObject } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { COMBINATORS, hasDuplicates } from './keyword-diff.ts';
import { checkKeywords } from './keywords.ts';
import { invalidResourceFields } from './object-meta.ts';
import { checkDepth } from './path.ts';
import { PatternError } from './pattern.ts';
import { childPlace, isRatcheted, type Place, stepsOf } from './place.ts';
import { BAD_RESOURCE, DUPLICATES, fails } from './reasons.ts';
import { ANY, declaredField } from './structure.ts';
import type { Violation } from './violation.ts';

/** Checks the value against its own node, leaving out child nodes and CEL rules. */
export function checkNode(place: Place): Violation[] {
  try {
    const violations = checkKeywords(place.schema, place.value).map((violation) =>
      violation.effect === 'ratcheted' ? { ...violation, effect: effectAt(place) } : violation,
    );
    if (place.value === null) return violations;
    return [...violations, ...checkCombinators(place), ...checkExtensions(place)];
  } catch (error) {
    if (error instanceof PatternError) return [{ location: [], effect: 'unknown', reason: error.message }];
    throw error;
  }
}

/** The effect of failing, at this place, a constraint that is subject to ratcheting. */
export function effectAt(place: Place): Violation['effect'] {
  return isRatcheted(place) ? 'ratcheted' : 'stuck';
}

function checkExtensions(place: Place): Violation[] {
  const { schema, value, depth } = place;
  if (Array.isArray(value) && hasDuplicates(schema, value)) {
    return [{ location: [], effect: updateMayHoldDuplicates(place) ? 'create-only' : 'stuck', reason: DUPLICATES }];
  }
  if (!schema['x-kubernetes-embedded-resource'] || !isObject(value) || depth === 0) return [];
  return invalidResourceFields(value).map((location) => ({ location, effect: 'stuck', reason: BAD_RESOURCE }));
}

/** It may if the old object has duplicates anywhere. It has none where only a default of the write brings them. */
function updateMayHoldDuplicates(place: Place): boolean {
  if (place.parent) return updateMayHoldDuplicates(place.parent);
  if (place.old === place.value) return true;
  const pending = [{ ...place, value: place.old ?? null, old: undefined } as Place];
  for (const next of pending) {
    if (Array.isArray(next.value) && hasDuplicates(next.schema, next.value)) return true;
    for (const step of next.schema === ANY ? [] : stepsOf(next)) pending.push(childPlace(next, step) as Place);
  }
  return false;
}

type Combinator = (typeof COMBINATORS)[number];

/** Ratcheting does not look inside a combinator, so it fails as a whole. */
function checkCombinators(place: Place): Violation[] {
  const failed = COMBINATORS.filter((keyword) => !holds(keyword, place.schema, place.value, place.depth));
  return failed.map((keyword) => ({ location: [], effect: effectAt(place), reason: fails(keyword) }));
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
