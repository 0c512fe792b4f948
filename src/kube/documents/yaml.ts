import { loadAll, YAMLException } from 'js-yaml';
import { messageOf } from '../../util/errors.ts';
import { countLines, type Excerpt, InputError } from './document.ts';
import { exactInteger } from './exact-json.ts';
import { LIMITS, TOO_DEEP, TOO_MANY, TOO_MANY_ALIASES } from './limits.ts';
import { UNRENDERED } from './templates.ts';
import { mergingInOrder } from './yaml-merge.ts';
import { kubectlSchema } from './yaml-schema.ts';

const SCHEMAS = { exact: kubectlSchema(exactInteger), rounded: kubectlSchema(Number) };
const SEPARATOR = /^---[ \t]*(?:#.*)?$/gm;
const CONTENT = /^[ \t]*[^\s#]/m;
const BAD_REFERENCE = 'an unknown alias or tag; quote a text that starts with * or !';
/** What copying from a web page or a chat leaves in a file, for which the parser's own message is no help. */
const PASTED: [RegExp, string][] = [
  [/^```/m, 'remove this Markdown code fence'],
  [/^ *(?:[\w./-]+:|-)?\u00a0/m, 'this line has a no-break space: replace it with a plain one'],
  [/^ *\/\/ /m, 'a comment starts with #, and JSON has none'],
];

/** Cuts at `---` lines before parsing, as kubectl does. Each part starts at its first line of content. */
export function* splitYaml(input: Excerpt): Generator<Excerpt> {
  const { source, text } = input;
  const separators: RegExpExecArray[] = [];
  for (const separator of text.matchAll(SEPARATOR)) {
    if (separators.push(separator) > LIMITS.documents) throw new InputError(input, `the input ${TOO_MANY}`);
  }
  let { line } = input;
  let from = 0;
  let counted = 0;
  for (const separator of [...separators, undefined]) {
    const to = separator?.index ?? text.length;
    const content = text.slice(from, to).search(CONTENT);
    if (content >= 0) {
      line += countLines(text, counted, from + content);
      counted = from + content;
      yield { source, line, text: text.slice(counted, to) };
    }
    from = to + (separator?.[0].length ?? 0);
  }
}

export interface YamlOptions {
  /** Read an integer beyond 2^53 as a bigint, for documents that are to be sent on. The engine takes none. */
  exact?: boolean;
  /** Refuse a key that is written twice. kubectl takes the last. */
  uniqueKeys?: boolean;
}

export function parseYaml(excerpt: Excerpt, { exact, uniqueKeys }: YamlOptions): unknown[] {
  const options = {
    schema: SCHEMAS[exact ? 'exact' : 'rounded'],
    json: !uniqueKeys,
    maxDepth: LIMITS.depth,
    listener: excerpt.text.includes('<<') ? mergingInOrder() : undefined,
  };
  try {
    return loadAll(excerpt.text, null, options);
  } catch (error) {
    if (!(error instanceof YAMLException)) throw new InputError(excerpt, messageOf(error));
    const offset = error.mark?.position;
    if (error.reason.includes('maxDepth')) throw new InputError(excerpt, `the document ${TOO_DEEP}`, offset);
    // Not the error's message, which quotes the input. Its reason quotes an alias or a tag, which may be a bare password.
    const reason = /^(?:unidentified alias|undeclared tag|tag name|tag suffix)/.test(error.reason)
      ? BAD_REFERENCE
      : error.reason;
    throw (
      asTemplate(excerpt) ?? asPasted(excerpt) ?? new InputError(excerpt, `not valid YAML or JSON: ${reason}`, offset)
    );
  }
}

interface Extent {
  size: number;
  height: number;
}

/**
 * Aliases share their target, so parsing is cheap and only a later walk would blow up. This measures that walk without
 * making it, and returns what is left of the budget.
 */
export function inspect(excerpt: Excerpt, value: unknown, budget: number): number {
  const known = new Map<object, Extent>();
  const measure = (node: unknown, depth: number): Extent => {
    if (typeof node !== 'object' || node === null)
      return { size: (typeof node === 'string' && node.length) || 1, height: 0 };
    const extent = known.get(node);
    if (depth + (extent?.height ?? 1) > LIMITS.depth) throw new InputError(excerpt, `the document ${TOO_DEEP}`);
    return extent ?? measureChildren(node, depth + 1);
  };
  const measureChildren = (node: object, depth: number): Extent => {
    // What the parser makes of `{{ action }}`.
    if ('[object Object]' in node) throw asTemplate(excerpt) ?? new InputError(excerpt, 'a map is used as a key');
    const extent = { size: 1, height: 1 };
    for (const child of Array.isArray(node) ? node : Object.entries(node).flat()) {
      const { size, height } = measure(child, depth);
      extent.size += size;
      extent.height = Math.max(extent.height, height + 1);
    }
    known.set(node, extent);
    return extent;
  };
  const left = budget - Math.max(0, measure(value, 0).size - excerpt.text.length);
  if (left < 0) throw new InputError(excerpt, TOO_MANY_ALIASES);
  return left;
}

function asTemplate(excerpt: Excerpt): InputError | undefined {
  const offset = excerpt.text.search(/^[ \t]*(?:- +)?(?:[\w./-]+: +)?\{\{/m);
  return offset < 0 ? undefined : new InputError(excerpt, UNRENDERED, offset);
}

function asPasted(excerpt: Excerpt): InputError | undefined {
  const [sign, cause] = PASTED.find(([pattern]) => pattern.test(excerpt.text)) ?? [];
  return sign && new InputError(excerpt, `not valid YAML or JSON: ${cause}`, excerpt.text.search(sign));
}
