import { isObject } from '../json.ts';
import { type Document, type Excerpt, InputError } from './document.ts';
import { parseExact } from './exact-json.ts';
import { splitJson } from './json-stream.ts';
import { LIMITS, TOO_LARGE } from './limits.ts';
import { inspect, parseYaml, splitYaml } from './yaml.ts';

export interface ParseOptions {
  /** Read an integer beyond 2^53 as a bigint, for documents that are to be sent on. The engine takes none. */
  exact?: boolean;
}

/**
 * The Kubernetes documents in YAML or JSON text, read as kubectl reads them, with Lists unpacked.
 * Empty documents, and others that have neither `apiVersion` nor `kind`, are left out. Throws `InputError`.
 */
export function parseDocuments(text: string, source: string, { exact = false }: ParseOptions = {}): Document[] {
  const input = { source, line: 1, text };
  if (text.length > LIMITS.bytes) throw new InputError(input, `the input ${TOO_LARGE}`);
  return fromJson(input, exact) ?? fromYaml(input, exact);
}

function fromJson(input: Excerpt, exact: boolean): Document[] | undefined {
  try {
    return splitJson(input)?.flatMap((part) => unpack(part, (exact ? parseExact : JSON.parse)(part.text)));
  } catch (error) {
    // YAML may start with a brace too, and its parser says where a fault is.
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

function fromYaml(input: Excerpt, exact: boolean): Document[] {
  let budget = LIMITS.aliasExpansion;
  return [...splitYaml(input)].flatMap((part) => {
    const values = parseYaml(part, exact);
    for (const value of values) budget = inspect(part, value, budget);
    return unpack(part, values);
  });
}

function unpack(excerpt: Excerpt, value: unknown): Document[] {
  if (Array.isArray(value)) return value.flatMap((item) => unpack(excerpt, item));
  if (!isObject(value) || !(value.kind || value.apiVersion)) return [];
  const { apiVersion, kind, items } = value;
  if (typeof kind !== 'string' || !kind.endsWith('List') || !Array.isArray(items)) {
    return [{ ...excerpt, object: value }];
  }
  // The API server leaves the type off the items of a built-in kind's list.
  const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return items.filter(isObject).flatMap((item) => unpack(excerpt, { ...type, ...item }));
}
