import { jsonEqual, own } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { filledDefault } from './defaults.ts';
import { COMBINATORS, type Constraint, diffKeywords, hasDuplicates, isUnique } from './keyword-diff.ts';
import { EACH, type Path, valuesAt } from './path.ts';
import { type Node, nodeAt, nodesBelow, nodesOn, type PathTree } from './path-tree.ts';
import { counted } from './place-limit.ts';
import { DUPLICATES, fails, quoteRule, REQUIRED } from './reasons.ts';
import { ANY, listKeys, rulesOf } from './structure.ts';
import { diffValidation } from './validation-diff.ts';

// Constraints that did not change, but that look at something which did.

export function rulesAt({ schema, path }: Node): Constraint[] {
  return rulesOf(schema).map((rule) => ({ path, reason: fails(quoteRule(rule)), rule }));
}

/** The constraints that may notice when values at these paths go or come. */
export function watching(root: Schema, paths: Path[], event: 'lost' | 'defaulted'): Constraint[] {
  const ancestors = nodesOn(root, paths).filter(({ tree }) => tree.next);
  return ancestors.flatMap(({ schema, path, tree }): Constraint[] => {
    const bound = event === 'lost' ? 'minProperties' : 'maxProperties';
    const counts = [...(tree.next?.values() ?? [])].some(({ ends }) => ends);
    const keywords = (['enum', ...COMBINATORS, ...(counts ? ([bound] as const) : [])] as const).filter(
      (keyword) => schema[keyword] !== undefined,
    );
    const touchesKey = listKeys(schema)?.some((key) => tree.next?.get(EACH)?.next?.has(key)) ?? true;
    return [
      ...rulesAt({ schema, path }),
      ...keywords.map((keyword) => ({ path, reason: fails(keyword) })),
      ...(isUnique(schema) && touchesKey ? [{ path, reason: DUPLICATES, ratcheted: 'always' as const }] : []),
      ...(event === 'lost' ? requiredIn(schema, tree) : []).map((field) => ({ path, field, reason: REQUIRED })),
    ];
  });
}

function requiredIn({ required = [], properties }: Schema, { next }: PathTree): string[] {
  return required.filter((field) => next?.get(field)?.ends || (next?.get(EACH)?.ends && !own(properties, field)));
}

/** A default is only known to be valid in the version that sets it, and even there it may hold duplicates. */
export function refusingDefault(root: Schema, source: Schema, path: Path): Constraint[] {
  const here = nodeAt(root, path);
  const there = nodeAt(source, path);
  if (!here || !there) return [];
  const tightened = jsonEqual(here.default, there.default) ? [] : diffValidation(there, here).tightened;
  const found = [...tightened, ...duplicatesIn(here, filledDefault(there) ?? null)];
  return found.map((constraint) => ({ ...constraint, path: counted([...path, ...constraint.path]) }));
}

function duplicatesIn(schema: Schema, filled: Json): Constraint[] {
  const repeats = (list: Node): boolean =>
    valuesAt(filled, list.path).some(({ value }) => Array.isArray(value) && hasDuplicates(list.schema, value));
  const top: Node = { schema, path: [] };
  const lists = [top, ...nodesBelow(top)].filter((node) => isUnique(node.schema));
  return lists.filter(repeats).map(({ path }) => ({ path, reason: DUPLICATES, ratcheted: 'always' }));
}

/** What an object that is already invalid gets stuck on, once ratcheting stops forgiving it around these paths. */
export function unratchetedAround(root: Schema, paths: Path[]): Constraint[] {
  const nodes = nodesOn(root, paths).slice(1);
  const inside = nodes.filter(({ tree }) => tree.ends).flatMap(nodesBelow);
  return [...nodes, ...inside].flatMap(({ schema, path }) => {
    const keywords = diffKeywords({ ...ANY, type: schema.type }, schema, path).filter(({ ratcheted }) => !ratcheted);
    return [...keywords, ...rulesAt({ schema, path })];
  });
}
