import { memoize } from '../kube/json.ts';
import type { Schema } from '../kube/types.ts';
import { refusingDefault, rulesAt, unratchetedAround, watching } from './dependents.ts';
import type { Constraint } from './keyword-diff.ts';
import type { Path } from './path.ts';
import { nodeAt, nodesOn, overlaps, type PathTree, treeOf } from './path-tree.ts';
import { counted } from './place-limit.ts';
import { wrongType } from './reasons.ts';
import { escapesRatcheting, type Likelihood } from './rule-errors.ts';
import type { ShapeDiff } from './shape-diff.ts';
import { BARE, keptOthers, listKeys, mapValues } from './structure.ts';
import { passesUnchanged } from './unchanged-passes.ts';
import type { ValidationDiff } from './validation-diff.ts';

/** A constraint that an object may newly fail, with a guess at how bad that would be. */
export interface RatedConstraint {
  path: Path;
  reason: string;
  /** Whether it refuses every update, and not only a re-creation. `rarely` takes an object with a second flaw. */
  sticks: Likelihood;
  /** Only an object that already has a flaw can fail it: the constraint is not new, or any unchanged value passes it. */
  latent?: boolean;
  isRule: boolean;
}

export interface Alterations {
  /** How the change alters objects, each with the schema whose defaults appear. */
  onRead: (ShapeDiff & { schema: Schema })[];
  /** Defaults that a write adds although a read lacks them, so that ratcheting sees a changed value. */
  defaultedOnWrite: Path[];
  /** Those of them that the change brings. */
  newlyDefaultedOnWrite: Path[];
}

const NOT_A_STRING = wrongType(undefined, { type: 'string' });

/** The constraints that changed, and the unchanged ones that look at something that changed. */
export function constraintsAtRisk(schema: Schema, diff: ValidationDiff, alterations: Alterations): RatedConstraint[] {
  const { onRead, defaultedOnWrite } = alterations;
  const constraints = [
    ...diff.tightened,
    ...nodesOn(schema, diff.retyped).flatMap(rulesAt),
    ...onRead.flatMap(({ lost, defaulted, schema: source }) => [
      ...watching(schema, lost, 'lost'),
      ...watching(schema, defaulted, 'defaulted'),
      ...defaulted.flatMap((path) => refusingDefault(schema, source, path)),
    ]),
  ];
  const unsettled = { always: treeOf([...diff.undeclared, ...defaultedOnWrite]), rarely: treeOf(diff.rekeyed) };
  const oddDefaults = onRead.flatMap(({ defaulted }) => defaulted).filter((path) => mayNotMatch(nodeAt(schema, path)));
  const latent = unratchetedAround(schema, [
    ...diff.undeclared,
    ...diff.rekeyed,
    ...oddDefaults,
    ...alterations.newlyDefaultedOnWrite,
  ]);
  // A default that only a write adds makes the value differ from its old one.
  const changedOnWrite = treeOf(defaultedOnWrite);
  const staysTrue = ({ path, rule }: Constraint): boolean =>
    rule !== undefined && !overlaps(changedOnWrite, path) && passesUnchanged(rule, nodeAt(schema, path) ?? BARE);
  return [
    ...constraints.map((constraint) =>
      staysTrue(constraint)
        ? { ...rated(constraint, 'no'), latent: true }
        : rated(constraint, sticks(schema, constraint, unsettled)),
    ),
    ...latent.map((constraint) => ({ ...rated(constraint, 'rarely'), latent: true })),
    ...diff.unformatted.map((path) => ({ ...rated({ path, reason: NOT_A_STRING }, 'no'), latent: true })),
  ];
}

/** A default may bring undeclared fields, or items that share a key. */
function mayNotMatch(schema: Schema | undefined): boolean {
  return schema !== undefined && (listKeys(schema) !== undefined || holdsUndeclared(schema));
}

function rated({ path, field, reason, rule }: Constraint, sticks: Likelihood): RatedConstraint {
  return { path: counted(field === undefined ? path : [...path, field]), reason, sticks, isRule: rule !== undefined };
}

/** Where ratcheting takes an untouched value for a changed one. */
type Unsettled = Record<'always' | 'rarely', PathTree>;

function sticks(root: Schema, { path, field, ratcheted, rule }: Constraint, unsettled: Unsettled): Likelihood {
  if (ratcheted) return ratcheted === 'never' ? 'yes' : 'no';
  const nodes = nodesOn(root, [path]);
  const escapes = rule ? escapesRatcheting(rule, nodes.at(-1)?.schema ?? BARE) : 'no';
  // Ratcheting compares the node itself, or the outermost list whose items have no identity.
  const anchor = nodes.find(({ schema }) => schema.items && !listKeys(schema)) ?? nodes.at(-1);
  if (escapes === 'yes' || !anchor || isNeverRatcheted(path) || holdsUndeclared(anchor.schema)) return 'yes';
  const isKey = anchor === nodes.at(-1) && listKeys(nodes.at(-2)?.schema ?? BARE)?.some((key) => key === field);
  if (isKey || overlaps(unsettled.always, anchor.path)) return 'yes';
  return overlaps(unsettled.rarely, anchor.path) ? 'rarely' : escapes;
}

function isNeverRatcheted([field, inner]: Path): boolean {
  return field === undefined || field === 'apiVersion' || field === 'kind' || (field === 'metadata' && !inner);
}

/** Ratcheting takes a value with undeclared fields for a changed one. */
const holdsUndeclared = memoize((root: Schema): boolean => {
  const pending = [root];
  for (const schema of pending) {
    const values = mapValues(schema);
    if (schema.items && !listKeys(schema)) continue;
    if (schema['x-kubernetes-embedded-resource'] || (keptOthers(schema) && !values)) return true;
    for (const child of [...Object.values(schema.properties ?? {}), values, schema.items])
      if (child) pending.push(child);
  }
  return false;
});
