import stringify from 'safe-stable-stringify';
import { checkedFormat } from '../kube/formats.ts';
import { isObject, jsonEqual, own } from '../kube/json.ts';
import type { Json, Schema, ValidationRule } from '../kube/types.ts';
import type { Path } from './path.ts';
import { countedAs } from './place-limit.ts';
import { BAD_RESOURCE, DUPLICATES, fails, REQUIRED, UNFIT_BOUND, wrongType } from './reasons.ts';
import { acceptedTypes, applyAcceptsType, hasDefault, listKeys } from './structure.ts';

/** A constraint of the node at `path` that an object may newly fail. */
export interface Constraint {
  path: Path;
  rule?: ValidationRule;
  reason: string;
  /** The field of the node that it is about. */
  field?: string;
  /** Whether ratcheting lets an unchanged value through. By default it does, if it can compare the value. */
  ratcheted?: 'always' | 'never';
}

export const COMBINATORS = ['allOf', 'anyOf', 'oneOf', 'not'] as const;
export const LOWER_BOUNDS = ['minLength', 'minItems', 'minProperties'] as const;
export const UPPER_BOUNDS = ['maxLength', 'maxItems', 'maxProperties'] as const;

/** What `after` may refuse although `before` accepts it, leaving out child nodes and CEL rules. */
export function diffKeywords(before: Schema, after: Schema, path: Path): Constraint[] {
  const found = newFailures(before, after).map((reason): Constraint => ({ path, reason }));
  const types = acceptedTypes(after);
  const refused = acceptedTypes(before).filter((type) => !types.includes(type));
  if (refused.length > 0) {
    found.push({
      path,
      reason: wrongType(refused.length === 1 ? refused[0] : before.type, after),
      ratcheted: refused.every((type) => applyAcceptsType(after, type)) ? undefined : 'never',
    });
  }
  const required = new Set(before.required);
  const added = after.required?.filter((field) => !required.has(field) && !hasDefault(own(after.properties, field)));
  for (const field of countedAs('requiredField', added ?? [])) found.push({ path, reason: REQUIRED, field });
  if (isUnique(after) && !sameListType(before, after)) found.push({ path, reason: DUPLICATES, ratcheted: 'always' });
  if (after['x-kubernetes-embedded-resource'] && !before['x-kubernetes-embedded-resource']) {
    found.push({ path, reason: BAD_RESOURCE, ratcheted: 'never' });
  }
  return found;
}

export function isUnique(schema: Schema): boolean {
  return (schema['x-kubernetes-list-type'] ?? 'atomic') !== 'atomic';
}

export function sameListType(a: Schema, b: Schema): boolean {
  return isUnique(a) === isUnique(b) && jsonEqual(listKeys(a), listKeys(b));
}

function newFailures(before: Schema, after: Schema): string[] {
  const unfit = after.refusesNumbers && !before.refusesNumbers ? [UNFIT_BOUND] : [];
  return [...tighterKeywords(before, after).map(fails), ...unfit];
}

function tighterKeywords(before: Schema, after: Schema): string[] {
  const keywords: string[] = [
    ...LOWER_BOUNDS.filter((keyword) => (after[keyword] ?? 0) > (before[keyword] ?? 0)),
    ...UPPER_BOUNDS.filter((keyword) => (after[keyword] ?? Infinity) < (before[keyword] ?? Infinity)),
    ...(['pattern', 'multipleOf'] as const).filter((keyword) => after[keyword] && after[keyword] !== before[keyword]),
    ...COMBINATORS.filter((keyword) => after[keyword] && !acceptsAsMuch(keyword, before, after)),
  ];
  if (isLower(after.maximum, after.exclusiveMaximum, before.maximum, before.exclusiveMaximum)) keywords.push('maximum');
  if (isLower(negate(after.minimum), after.exclusiveMinimum, negate(before.minimum), before.exclusiveMinimum)) {
    keywords.push('minimum');
  }
  if (after.enum?.length && !(before.enum?.length && includesAll(after.enum, before.enum))) keywords.push('enum');
  const format = checkedFormat(after.format);
  if (format && format !== checkedFormat(before.format)) keywords.push(`format ${after.format}`);
  if (after.enforcedFormat && after.enforcedFormat !== before.enforcedFormat) keywords.push(`format ${after.format}`);
  if (after.additionalProperties === false && before.additionalProperties !== false)
    keywords.push('additionalProperties');
  return keywords;
}

function negate(bound: number | undefined): number | undefined {
  return bound === undefined ? undefined : -bound;
}

function isLower(bound?: number, exclusive?: boolean, oldBound = Infinity, wasExclusive?: boolean): boolean {
  if (bound === undefined) return false;
  // The API server truncates a bound before it compares an integer with it.
  return bound < oldBound || (!!exclusive && !wasExclusive && Math.trunc(bound) === Math.trunc(oldBound));
}

/** Long lists of objects are only compared as a whole, since searching them takes quadratic time. */
function includesAll(list: unknown[], wanted: unknown[]): boolean {
  const scalars = new Set(list);
  const others = wanted.filter((item) => !scalars.has(item));
  if (others.length > 100) return jsonEqual(list, wanted);
  return others.every((item) => list.some((candidate) => jsonEqual(candidate, item)));
}

const INT_OR_STRING = [{ type: 'integer' }, { type: 'string' }];

function acceptsAsMuch(keyword: (typeof COMBINATORS)[number], before: Schema, after: Schema): boolean {
  if (keyword === 'allOf') return includesAll(before.allOf ?? [], after.allOf ?? []);
  if (keyword !== 'anyOf') return jsonEqual(before[keyword], after[keyword]);
  // Generators spell out int-or-string as an anyOf, which adds nothing to the check of the type.
  const accepted = after['x-kubernetes-int-or-string'] ? [before.anyOf, INT_OR_STRING] : [before.anyOf];
  return accepted.some((branches) => branches?.length && includesAll(after.anyOf ?? [], branches));
}

export function hasDuplicates(schema: Schema, list: Json[]): boolean {
  if (!isUnique(schema)) return false;
  const keys = listKeys(schema);
  const identity = (item: Json): unknown => keys?.map((key) => (isObject(item) ? own(item, key) : undefined)) ?? item;
  return new Set(list.map((item) => stringify(identity(item)))).size < list.length;
}
