import { jsonEqual, own } from '../kube/json.ts';
import type { Schema } from '../kube/types.ts';
import { EACH, MAX_DEPTH, type Path } from './path.ts';
import { counted } from './place-limit.ts';
import { declaredAt, declaredNames } from './structure.ts';

const ANNOTATIONS = new Set(['description', 'title', 'example', 'externalDocs']);

/** The last answer for each node. The diffs ask again at every level on their way down to a difference. */
const known = new WeakMap<Schema, { other: Schema; same: boolean }>();

/** Whether two schemas differ at most in what has no effect on an object. Most of a large schema does. */
export function isEquivalent(a: Schema, b: Schema, depth: number): boolean {
  if (a === b) return true;
  if (depth > MAX_DEPTH) return jsonEqual(a, b);
  if (!a.properties) return compare(a, b, depth);
  const last = known.get(a);
  if (last?.other === b) return last.same;
  const same = compare(a, b, depth);
  known.set(a, { other: b, same });
  return same;
}

function compare(a: Schema, b: Schema, depth: number): boolean {
  let unmatched = 0;
  for (const key in b) if (!ANNOTATIONS.has(key)) unmatched++;
  for (const key in a) {
    if (ANNOTATIONS.has(key)) continue;
    if (!Object.hasOwn(b, key) || !sameKeyword(key as keyof Schema, a, b, depth + 1)) return false;
    unmatched--;
  }
  return unmatched === 0;
}

function sameKeyword(key: keyof Schema, a: Schema, b: Schema, depth: number): boolean {
  const left = a[key];
  const right = b[key];
  if (typeof left !== 'object' || typeof right !== 'object' || !left || !right) return left === right;
  if (key === 'items' || key === 'additionalProperties') return isEquivalent(left as Schema, right as Schema, depth);
  if (key !== 'properties') return jsonEqual(left, right);
  const names = Object.keys(left);
  if (names.length !== Object.keys(right).length) return false;
  return names.every((name) => {
    const other = own(b.properties, name);
    return other !== undefined && isEquivalent(a.properties?.[name] as Schema, other, depth);
  });
}

export interface ChangedNode {
  path: Path;
  before: Schema;
  after: Schema;
}

function declaredChildren({ before, after }: ChangedNode, step: Path[number]): [Schema?, Schema?] {
  return [declaredAt(before, step), declaredAt(after, step)];
}

/** The nodes that both schemas have and that differ, in themselves or below. Parents come first. */
export function changedNodes(before: Schema, after: Schema, childrenOf = declaredChildren): ChangedNode[] {
  const changed: ChangedNode[] = isEquivalent(before, after, 0) ? [] : [{ path: [], before, after }];
  for (const parent of changed) {
    if (parent.path.length > MAX_DEPTH) continue;
    for (const step of [...declaredNames(parent.before, parent.after), EACH] as Path) {
      const [old, node] = childrenOf(parent, step);
      if (!old || !node || isEquivalent(old, node, parent.path.length + 1)) continue;
      changed.push({ path: counted([...parent.path, step]), before: old, after: node });
    }
  }
  return changed;
}
