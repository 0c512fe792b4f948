import type { Schema } from '../kube/types.ts';
import { EACH, MAX_DEPTH, type Path } from './path.ts';
import { counted } from './place-limit.ts';
import { declaredAt } from './structure.ts';

/** A set of paths, in which a shared ancestor is there once however many paths pass through it. */
export interface PathTree {
  ends: boolean;
  /** Absent at a leaf, of which a large change has tens of thousands. */
  next?: Map<Path[number], PathTree>;
}

export interface Node {
  schema: Schema;
  path: Path;
}

export function treeOf(paths: Path[]): PathTree {
  const root: PathTree = { ends: false };
  for (const path of paths) {
    let tree = root;
    for (const step of path) {
      tree.next ??= new Map();
      const child = tree.next.get(step) ?? { ends: false };
      tree.next.set(step, child);
      tree = child;
    }
    tree.ends = true;
  }
  return root;
}

/** Whether one of the paths is at, above or below `path`. */
export function overlaps(root: PathTree, path: Path): boolean {
  let tree: PathTree | undefined = root;
  for (const step of path) if (tree && !tree.ends) tree = tree.next?.get(step);
  return tree !== undefined && (tree.ends || tree.next !== undefined);
}

/** The nodes of the schema that lie on any of the paths, parents first. */
export function nodesOn(schema: Schema, paths: Path[]): (Node & { tree: PathTree })[] {
  const nodes = paths.length > 0 ? [{ schema, path: [] as Path, tree: treeOf(paths) }] : [];
  for (const parent of nodes) {
    for (const [step, tree] of parent.tree.next ?? []) {
      const child = declaredAt(parent.schema, step);
      if (child) nodes.push({ schema: child, path: [...parent.path, step], tree });
    }
  }
  return nodes;
}

export function nodeAt(schema: Schema, path: Path): Schema | undefined {
  return path.reduce<Schema | undefined>((node, step) => node && declaredAt(node, step), schema);
}

export function nodesBelow({ schema, path }: Node): Node[] {
  if (path.length > MAX_DEPTH) return [];
  const steps: Path = [...Object.keys(schema.properties ?? {}), EACH];
  return steps.flatMap((step) => {
    const child = declaredAt(schema, step);
    const node: Node | undefined = child && { schema: child, path: counted([...path, step]) };
    return node ? [node, ...nodesBelow(node)] : [];
  });
}
