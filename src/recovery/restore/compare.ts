import { isObject, jsonEqual, own } from '../../kube/json.ts';

/** The paths at which a live value differs from a saved one. */
export interface Comparison {
  /** The saved value is missing or changed. */
  lost: string[];
  added: string[];
}

export interface ComparedValues {
  path: string;
  before: unknown;
  after: unknown;
}

export function compare(saved: object, live: object): Comparison {
  const comparison: Comparison = { lost: [], added: [] };
  for (const { path, before } of differingValues(saved, live)) {
    comparison[before === undefined ? 'added' : 'lost'].push(path);
  }
  return comparison;
}

export function differingValues(saved: object, live: object): ComparedValues[] {
  if (jsonEqual(saved, live)) return [];
  const differing: ComparedValues[] = [];
  // A queue, because the API server stores values that are nested too deeply for recursion.
  const queue: ComparedValues[] = [{ path: '', before: saved, after: live }];
  for (const pair of queue) {
    const children = childrenOf(pair);
    if (children) for (const child of children) queue.push(child);
    else if (pair.before !== pair.after) differing.push(pair);
  }
  return differing;
}

/** Undefined unless both values are objects, or both are lists. */
function childrenOf({ path, before, after }: ComparedValues): ComparedValues[] | undefined {
  if (isObject(before) && isObject(after)) {
    const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
    return keys.map((key) => ({
      path: path ? `${path}.${key}` : key,
      before: own(before, key),
      after: own(after, key),
    }));
  }
  if (!Array.isArray(before) || !Array.isArray(after)) return undefined;
  const longer = before.length > after.length ? before : after;
  return longer.map((_, index) => ({ path: `${path}[${index}]`, before: before[index], after: after[index] }));
}

export function pathsOf({ lost, added }: Comparison): string[] {
  return [...lost, ...added];
}

/** For a message. An object may differ in thousands of places. */
export function listPaths(paths: string[]): string {
  const shown = paths.slice(0, 5).join(', ');
  return paths.length > 5 ? `${shown} and ${paths.length - 5} more` : shown;
}
