import { isObject } from '../json.ts';
import { type Document, type Excerpt, InputError } from './document.ts';
import { parseExact } from './exact-json.ts';
import { splitJson } from './json-stream.ts';
import { LIMITS, TOO_LARGE } from './limits.ts';
import { inspect, parseYaml, splitYaml, type YamlOptions } from './yaml.ts';

export interface ParseOptions extends YamlOptions {
  /** Called with each document that is not empty, yet holds nothing with an `apiVersion` or a `kind`. */
  onOther?(excerpt: Excerpt): void;
}

interface ParsedValue {
  excerpt: Excerpt;
  value: unknown;
}

/**
 * The Kubernetes documents in YAML or JSON text, read as kubectl reads them, with Lists unpacked.
 * Empty documents, and others that have neither `apiVersion` nor `kind`, are left out. Throws `InputError`.
 */
export function parseDocuments(text: string, source: string, options: ParseOptions = {}): Document[] {
  const input = wholeInput(text, source);
  return (fromJson(input, options) ?? fromYaml(input, options)).flatMap(({ excerpt, value }) => {
    if (![value].flat().every(isTyped)) options.onOther?.(excerpt);
    return unpack(excerpt, value, []);
  });
}

/** The one value in a YAML or JSON file, in the dialect of manifests. Undefined if it is empty. Throws `InputError`. */
export function parseValue(text: string, source: string, options: YamlOptions = {}): unknown {
  const [first, second] = fromYaml(wholeInput(text, source), options);
  if (second) throw new InputError(second.excerpt, 'there must be only one document');
  return first?.value;
}

function wholeInput(text: string, source: string): Excerpt {
  if (text.length > LIMITS.bytes) throw new InputError({ source, line: 1, text }, `the input ${TOO_LARGE}`);
  // Files that were joined each bring their own byte order mark.
  return { source, line: 1, text: text.replace(/^\uFEFF/gm, '') };
}

function fromJson(input: Excerpt, { exact }: YamlOptions): ParsedValue[] | undefined {
  try {
    return splitJson(input)?.map((excerpt) => ({ excerpt, value: (exact ? parseExact : JSON.parse)(excerpt.text) }));
  } catch (error) {
    // YAML may start with a brace too, and its parser says where a fault is.
    if (error instanceof SyntaxError) return undefined;
    throw error;
  }
}

function fromYaml(input: Excerpt, options: YamlOptions): ParsedValue[] {
  let budget = LIMITS.aliasExpansion;
  return [...splitYaml(input)].flatMap((excerpt) => {
    const values = parseYaml(excerpt, options).filter((value) => value !== null);
    for (const value of values) budget = inspect(excerpt, value, budget);
    return values.map((value) => ({ excerpt, value }));
  });
}

function isTyped(value: unknown): value is Document['object'] {
  return isObject(value) && Boolean(value.kind || value.apiVersion);
}

function unpack(excerpt: Excerpt, value: unknown, item: (string | number)[]): Document[] {
  if (Array.isArray(value)) return value.flatMap((one, index) => unpack(excerpt, one, [...item, index]));
  if (!isTyped(value)) return [];
  const { apiVersion, kind, items } = value;
  if (typeof kind !== 'string' || !kind.endsWith('List') || !Array.isArray(items)) {
    return [{ ...excerpt, object: value, item }];
  }
  // The API server leaves the type off the items of a built-in kind's list.
  const type = kind === 'List' ? {} : { apiVersion, kind: kind.slice(0, -'List'.length) };
  return items.flatMap((one, index) =>
    isObject(one) ? unpack(excerpt, { ...type, ...one }, [...item, 'items', index]) : [],
  );
}
