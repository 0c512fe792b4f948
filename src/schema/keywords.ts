import { Ajv, type ErrorObject, type Options, type SchemaObject, type ValidateFunction } from 'ajv';
import { LRUCache } from 'lru-cache';
import { checkedFormat, FORMATS } from '../kube/formats.ts';
import { isObject, jsonEqual, memoize } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { fitsEnforcedFormat } from './enforced-formats.ts';
import { LOWER_BOUNDS, UPPER_BOUNDS } from './keyword-diff.ts';
import { matchesPattern } from './pattern.ts';
import { fails, REQUIRED, UNFIT_BOUND, wrongType } from './reasons.ts';
import { acceptedTypes, applyAcceptsType } from './structure.ts';
import type { Violation } from './violation.ts';

// ajv gets one node at a time, without its children. Only nodes that hold a value are ever compiled,
// and the many nodes that are alike share one validator.

/** Go converts a value to each candidate's type first, which truncates a fraction. Null never matches. */
function isInEnum(candidates: Json[], value: Json): boolean {
  const truncated = typeof value === 'number' ? Math.trunc(value) : value;
  return value !== null && candidates.some((candidate) => candidate === truncated || jsonEqual(candidate, value));
}

/** An integer is divided by the truncated factor, and a fraction with some tolerance. */
function isMultiple(factor: number, value: number): boolean {
  if (Number.isInteger(value)) return factor >= 1 && value % Math.trunc(factor) === 0;
  const quotient = value / factor;
  return Math.abs(quotient - Math.round(quotient)) < 1e-9 * Math.abs(quotient);
}

const OPTIONS: Options = {
  strict: false,
  allErrors: true,
  ownProperties: true,
  validateSchema: false,
  meta: false,
  messages: false,
  logger: false,
  formats: FORMATS,
  code: { optimize: false },
  keywords: [
    { keyword: 'go:enum', validate: isInEnum, errors: false },
    { keyword: 'go:multipleOf', type: 'number', validate: isMultiple, errors: false },
  ],
};

function bounds(schema: Schema, round: (bound: number) => number): SchemaObject {
  const { minimum, maximum } = schema;
  return {
    ...(minimum !== undefined && { [schema.exclusiveMinimum ? 'exclusiveMinimum' : 'minimum']: round(minimum) }),
    ...(maximum !== undefined && { [schema.exclusiveMaximum ? 'exclusiveMaximum' : 'maximum']: round(maximum) }),
  };
}

/** The node's own keywords as JSON Schema. */
function translate(schema: Schema): SchemaObject {
  const forFractions = bounds(schema, (bound) => bound);
  const forIntegers = bounds(schema, Math.trunc);
  return {
    ...Object.fromEntries([...LOWER_BOUNDS, ...UPPER_BOUNDS].map((keyword) => [keyword, schema[keyword]])),
    ...(jsonEqual(forFractions, forIntegers)
      ? forFractions
      : // biome-ignore lint/suspicious/noThenProperty: a JSON Schema keyword
        { if: { type: 'integer' }, then: forIntegers, else: forFractions }),
    required: schema.required,
    format: checkedFormat(schema.format),
    additionalProperties: schema.additionalProperties === false ? false : undefined,
    'go:enum': schema.enum?.length ? schema.enum : undefined,
    'go:multipleOf': schema.multipleOf,
  };
}

const validators = new LRUCache<string, ValidateFunction>({
  max: 64,
  maxSize: 2 ** 20,
  sizeCalculation: (_, text) => text.length,
  // An Ajv instance holds on to all that it ever compiled, so each validator has its own.
  memoMethod: (text) => new Ajv(OPTIONS).compile(JSON.parse(text)),
});

const validatorFor = memoize((schema: Schema): ValidateFunction | null => {
  const text = JSON.stringify(translate(schema));
  return text === '{}' ? null : validators.memo(text);
});

function typeOf(value: Json): string {
  if (value === null) return 'null';
  if (typeof value === 'object') return isObject(value) ? 'object' : 'array';
  return Number.isInteger(value) && Math.abs(value as number) <= 2 ** 63 ? 'integer' : typeof value;
}

function hasType(schema: Schema, type: string): boolean {
  if (type !== 'null') return acceptedTypes(schema).includes(type);
  return schema.nullable === true || !(schema.type || schema['x-kubernetes-int-or-string']);
}

/** Ratcheting may still fail to forgive it, which only the value's place in the object can tell. */
function ratcheted(reason: string, ...location: string[]): Violation {
  return { location, reason, effect: 'ratcheted' };
}

function describe({ keyword, params }: ErrorObject, schema: Schema): Violation {
  if (keyword === 'required') return ratcheted(REQUIRED, params.missingProperty);
  if (keyword === 'format') return ratcheted(fails(`format ${schema.format}`));
  return ratcheted(fails(keyword.replace('go:', '').replace('exclusiveM', 'm')));
}

/** Checks a value against the keywords of one node, leaving out child nodes and combinators. */
export function checkKeywords(schema: Schema, value: Json): Violation[] {
  const type = typeOf(value);
  const found: Violation[] = [];
  if (!hasType(schema, type)) {
    const breaksApply = !applyAcceptsType(schema, type);
    const effect = breaksApply ? 'stuck' : 'ratcheted';
    found.push({ location: [], reason: wrongType(type, schema), effect, wrongType: true, breaksApply });
  }
  if (typeof value === 'string' && !matchesPattern(schema, value)) found.push(ratcheted(fails('pattern')));
  if (!fitsEnforcedFormat(schema, value)) found.push(ratcheted(fails(`format ${schema.format}`)));
  if (schema.refusesNumbers && typeof value === 'number') found.push(ratcheted(UNFIT_BOUND));
  const validate = validatorFor(schema);
  if (!validate || validate(value)) return found;
  const errors = (validate.errors ?? []).filter(({ keyword }) => keyword !== 'if');
  return found.concat(errors.map((error) => describe(error, schema)));
}
