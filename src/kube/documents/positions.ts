import { isAlias, isMap, isNode, isScalar, isSeq, parseDocument, type Document as SyntaxTree } from 'yaml';
import { countLines, type Document } from './document.ts';

/** Both count from 1. */
export interface LineAndColumn {
  line: number;
  column: number;
}

/** Keys and list indexes, from the root of a document's object. */
export type Steps = (string | number)[];

/** As the last step, it leads to the last line of a map or a list. */
export const LAST_LINE = Number.POSITIVE_INFINITY;

/**
 * Finds where the fields of a document are written. For a field that is not written there, it gives the nearest parent
 * that is. The parser that reads the values keeps no positions, so a slower one reads the text again when first asked.
 */
export function positionsIn(document: Document): (steps: Steps) => LineAndColumn {
  const { text, line, item = [] } = document;
  let tree: SyntaxTree | undefined;
  return (steps) => {
    const all = [...item, ...steps];
    let offset = text.search(/\S/);
    if (all.length > 0) {
      tree ??= parseDocument(text, { uniqueKeys: false, schema: 'failsafe' });
      offset = offsetOf(tree, all, text) ?? offset;
    }
    return { line: line + countLines(text, 0, offset), column: offset - text.lastIndexOf('\n', offset) };
  };
}

function offsetOf(tree: SyntaxTree, steps: Steps, text: string): number | undefined {
  let node: unknown = tree.contents;
  let offset: number | undefined;
  for (const step of steps) {
    if (step === LAST_LINE && isNode(node)) return startOfLastLine(text.slice(0, node.range?.[1]).trimEnd());
    const { key, value } = entryOf(isAlias(node) ? node.resolve(tree) : node, step) ?? {};
    if (!isNode(key)) break;
    offset = key.range?.[0];
    node = value;
  }
  return offset;
}

function startOfLastLine(text: string): number {
  return text.length - text.slice(text.lastIndexOf('\n') + 1).trimStart().length;
}

/** An item of a list stands for its own key. */
function entryOf(parent: unknown, step: string | number): { key: unknown; value: unknown } | undefined {
  if (isMap(parent)) return parent.items.findLast(({ key }) => isScalar(key) && key.value === step);
  const value = isSeq(parent) && typeof step === 'number' ? parent.items[step] : undefined;
  return { key: value, value };
}
