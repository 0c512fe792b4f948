import type { Schema } from '../kube/types.ts';
import { isEquivalent } from './equivalent.ts';
import { EACH, MAX_DEPTH, type Path } from './path.ts';
import { counted } from './place-limit.ts';
import {
  ANY,
  acceptedTypes,
  hasDefault,
  keptField,
  keptItems,
  keptOthers,
  namedFields,
  OBJECT_META,
  RESOURCE_FIELDS,
  TYPE_META,
} from './structure.ts';

/** How an object that fits one schema may be altered by being read under another. */
export interface ShapeDiff {
  /** Where a value may be dropped. */
  lost: Path[];
  /** Where a default may appear. */
  defaulted: Path[];
}

interface ShapeWalk extends ShapeDiff {
  path: Path[number][];
}

export function diffShapes(from: Schema, to: Schema): ShapeDiff {
  const walk: ShapeWalk = { lost: [], defaulted: [], path: [] };
  if (!isEquivalent(from, to, 0)) diffFields(from, to, walk);
  return walk;
}

function diffNode(from: Schema, to: Schema, walk: ShapeWalk): void {
  if (to === ANY || (to === OBJECT_META ? from === to : isEquivalent(from, to, walk.path.length))) return;
  if (walk.path.length > MAX_DEPTH) {
    walk.lost.push(counted([...walk.path]));
    return;
  }
  const types = acceptedTypes(from);
  const known = walk.lost.length;
  if (types.includes('object')) diffFields(from, to, walk);
  // Where neither side declares items, they could only repeat what was found for the fields.
  const repeats = !from.items && !to.items && walk.lost.length > known;
  if (types.includes('array') && !repeats) diffItems(keptItems(from), keptItems(to), walk);
}

function diffItems(from: Schema, to: Schema, walk: ShapeWalk): void {
  walk.path.push(EACH);
  if (from.nullable && !to.nullable && hasDefault(to)) walk.lost.push(counted([...walk.path]));
  diffNode(from, to, walk);
  walk.path.pop();
}

function diffFields(from: Schema, to: Schema, walk: ShapeWalk): void {
  const isRoot = walk.path.length === 0;
  for (const key of namedFields(from, to)) {
    if (isRoot && RESOURCE_FIELDS.includes(key)) continue;
    const before = keptField(from, key);
    const after = keptField(to, key);
    if (hasDefault(after) && !hasDefault(before)) walk.defaulted.push(counted([...walk.path, key]));
    diffField(key, before, after, walk);
  }
  diffField(EACH, keptOthers(from), to === OBJECT_META ? undefined : keptOthers(to), walk);
}

function diffField(step: Path[number], from: Schema | undefined, to: Schema | undefined, walk: ShapeWalk): void {
  if (!from) return;
  walk.path.push(step);
  if (!to || (from.nullable && !to.nullable) || (to === TYPE_META && from.type !== 'string'))
    walk.lost.push(counted([...walk.path]));
  if (to) diffNode(from, to, walk);
  walk.path.pop();
}
