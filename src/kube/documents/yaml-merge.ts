import type { LoadOptions, State } from 'js-yaml';
import { isObject } from '../json.ts';
import type { Json, JsonObject } from '../types.ts';

const MERGE_TAG = 'tag:yaml.org,2002:merge';

interface ParsedNode {
  value: Json;
  isKey: boolean;
  isMerge: boolean;
}

/**
 * YAML lets a map's own keys win over those merged with `<<`, wherever they stand. kubectl sets the entries one after
 * another, so a `<<` overwrites everything above it. This listener sets the entries of such a map again, in that order.
 */
export function mergingInOrder(): LoadOptions['listener'] {
  // For each node that is being read, the nodes read directly inside it so far.
  const open: ParsedNode[][] = [];
  return (event, state) => {
    if (event === 'open') {
      open.push([]);
      return;
    }
    const children = open.pop() ?? [];
    if (children.some(({ isMerge }) => isMerge) && isObject(state.result)) setInOrder(state.result, children);
    open.at(-1)?.push(lastNode(state));
  };
}

function lastNode({ input, position, result, tag }: State & { tag?: string }): ParsedNode {
  const colon = /\s*:/y;
  colon.lastIndex = position;
  const isKey = colon.test(input);
  return { value: result, isKey, isMerge: isKey && tag === MERGE_TAG };
}

function setInOrder(map: JsonObject, children: ParsedNode[]): void {
  const entries = children.flatMap(({ value: key, isKey, isMerge }, index): [string, Json][] => {
    const value = children[index + 1]?.value ?? null;
    if (!isMerge) return isKey ? [[String(key), value]] : [];
    // Within a list of maps to merge, the first one wins.
    return ([value].flat() as JsonObject[]).reverse().flatMap((merged) => Object.entries(merged));
  });
  // The map is changed in place, because an anchor may already refer to it. It has all of these keys.
  for (const [key, value] of entries) map[key] = value;
}
