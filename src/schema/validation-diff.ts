import { memoize } from '../kube/json.ts';
import type { Schema, ValidationRule } from '../kube/types.ts';
import { isEquivalent } from './equivalent.ts';
import { type Constraint, diffKeywords, sameListType } from './keyword-diff.ts';
import { EACH, MAX_DEPTH, type Path } from './path.ts';
import { counted, countedAs } from './place-limit.ts';
import { fails, quoteRule, wrongType } from './reasons.ts';
import {
  ANY,
  appliesAnyScalar,
  declaredField,
  keepingAll,
  keptField,
  keptItems,
  keptOthers,
  listKeys,
  mapValues,
  namedFields,
  RESOURCE_FIELDS,
  rulesOf,
} from './structure.ts';

/** The parts of the new schema that may judge an unchanged value differently. The rest need not run. */
export interface Delta {
  keywords: boolean;
  rules: ValidationRule[];
  /** Everything at and below this node must run. */
  everything?: boolean;
  fields?: Map<string, Delta>;
  /** For list items, and for map values that are not in `fields`. */
  each?: Delta;
  /** A value here or below has another CEL type, or is matched with its old value in another way. */
  reshaped: boolean;
}

export interface ValidationDiff {
  delta?: Delta;
  tightened: Constraint[];
  /** Where a value has another CEL type. */
  retyped: Path[];
  /** Fields that are kept but no longer declared, so that ratcheting cannot match them with their old values. */
  undeclared: Path[];
  /** Lists whose items are now matched by keys that they may lack or share. */
  rekeyed: Path[];
  /** Strings in which server-side apply no longer forgives a number or a boolean. */
  unformatted: Path[];
}

interface DiffWalk extends ValidationDiff {
  path: Path[number][];
}

export function diffValidation(before: Schema, after: Schema): ValidationDiff {
  const walk: DiffWalk = { tightened: [], retyped: [], undeclared: [], rekeyed: [], unformatted: [], path: [] };
  return { ...walk, delta: diffNode(before, after, walk) };
}

const ruleKey = ({ rule, optionalOldSelf }: ValidationRule): string => `${optionalOldSelf === true} ${rule}`;
const ruleKeys = memoize((schema: Schema) => new Set(rulesOf(schema).map(ruleKey)));

export function hasRule(schema: Schema, rule: ValidationRule): boolean {
  return ruleKeys(schema).has(ruleKey(rule));
}

function diffNode(before: Schema, after: Schema, walk: DiffWalk): Delta | undefined {
  if (isEquivalent(before, after, walk.path.length)) return undefined;
  if (walk.path.length > MAX_DEPTH) return diffTooDeep(walk);
  const path = counted([...walk.path]);
  const tightened = diffKeywords(before, after, path);
  const rules = rulesOf(after).filter((rule) => !hasRule(before, rule));
  for (const constraint of tightened) walk.tightened.push(constraint);
  for (const rule of countedAs('rule', rules)) walk.tightened.push({ path, reason: fails(quoteRule(rule)), rule });
  const delta: Delta = { keywords: tightened.length > 0, rules, reshaped: false };
  if (after.items) diffItems(before, after, after.items, delta, walk);
  else if (after.type === 'object' || !after.type) diffFields(before, after, delta, walk);
  if (appliesAnyScalar(before) && after.type === 'string' && !appliesAnyScalar(after)) walk.unformatted.push(path);
  if (!sameCelType(before, after)) {
    walk.retyped.push(path);
    delta.reshaped = true;
  }
  if (delta.reshaped) return { ...delta, keywords: true, rules: rulesOf(after) };
  return delta.keywords || rules.length > 0 || delta.each || delta.fields ? delta : undefined;
}

function diffTooDeep(walk: DiffWalk): Delta {
  walk.tightened.push({ path: [...walk.path], reason: 'is nested too deeply to judge', ratcheted: 'never' });
  return { keywords: true, rules: [], everything: true, reshaped: false };
}

function sameCelType(a: Schema, b: Schema): boolean {
  const sameFormat = a.type !== 'string' || a.format === b.format;
  return a.type === b.type && sameFormat && sameListType(a, b) && !mapValues(a) === !mapValues(b);
}

function diffItems(before: Schema, after: Schema, items: Schema, delta: Delta, walk: DiffWalk): void {
  if (before.type && before.type !== 'array') return;
  const old = keptItems(before);
  delta.each = diffChild(EACH, old, items, delta, walk);
  if (
    old.nullable &&
    !items.nullable &&
    items.default === undefined &&
    (items.type || items['x-kubernetes-int-or-string'])
  ) {
    // A null field is dropped, but a null item stays and fails.
    walk.tightened.push({ path: [...walk.path, EACH], reason: wrongType('null', items) });
    delta.each = { rules: [], reshaped: false, ...delta.each, keywords: true };
  }
  if (listKeys(after) && !sameListType(before, after)) {
    walk.rekeyed.push([...walk.path]);
    delta.everything = true;
  }
}

function diffFields(before: Schema, after: Schema, delta: Delta, walk: DiffWalk): void {
  if (before.type && before.type !== 'object') return;
  const isRoot = walk.path.length === 0;
  for (const key of namedFields(before, after)) {
    const old = governing(before, key, isRoot);
    const field = declaredField(after, key);
    const child = old && field && diffChild(key, old, field, delta, walk);
    if (child) delta.fields = (delta.fields ?? new Map()).set(key, child);
    if (!field && declaredField(before, key) && keptField(after, key)) undeclare(key, delta, walk);
  }
  const others = keptOthers(before);
  const values = mapValues(after);
  if (others && values) delta.each = diffChild(EACH, others, values, delta, walk);
  else if (mapValues(before) && keptOthers(after)) undeclare(EACH, delta, walk);
}

/** The schema that a field's stored value has passed, or undefined if there can be no such value. */
function governing(parent: Schema, key: string, isRoot: boolean): Schema | undefined {
  const isResource = isRoot || parent['x-kubernetes-embedded-resource'];
  if (!isResource || !RESOURCE_FIELDS.includes(key)) return keptField(parent, key);
  return keepingAll(declaredField(parent, key) ?? { ...ANY, type: key === 'metadata' ? 'object' : 'string' });
}

function undeclare(step: Path[number], delta: Delta, walk: DiffWalk): void {
  walk.undeclared.push(counted([...walk.path, step]));
  delta.reshaped = true;
}

function diffChild(
  step: Path[number],
  before: Schema,
  after: Schema,
  parent: Delta,
  walk: DiffWalk,
): Delta | undefined {
  walk.path.push(step);
  const delta = diffNode(before, after, walk);
  walk.path.pop();
  if (delta?.reshaped) parent.reshaped = true;
  return delta;
}
