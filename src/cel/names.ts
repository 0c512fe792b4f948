/** Property names as rules spell them: `x-y` is `x__dash__y`, and `namespace` is `__namespace__`. */

const RESERVED = new Set(
  'true false null in as break const continue else for function if import let loop package namespace return var void while'.split(
    ' ',
  ),
);
const WORDS = new Map([
  ['__', '__underscores__'],
  ['.', '__dot__'],
  ['-', '__dash__'],
  ['/', '__slash__'],
]);
const SYMBOLS = new Map(Array.from(WORDS, ([symbol, word]) => [word, symbol]));

/** A name that no rule can spell is returned as it is. */
export function escapeName(name: string): string {
  if (RESERVED.has(name)) return `__${name}__`;
  if (!/^[A-Za-z_./-][\w./-]*$/.test(name)) return name;
  return name.replace(/__|[./-]/g, (symbol) => WORDS.get(symbol) as string);
}

/** Undefined if it holds an escape that does not exist. */
export function unescapeName(escaped: string): string | undefined {
  if (!escaped.includes('__')) return escaped;
  let valid = true;
  const name = escaped.replace(/__([^_]+)__/g, (word, inner: string) => {
    if (word === escaped && RESERVED.has(inner)) return inner;
    valid &&= SYMBOLS.has(word);
    return SYMBOLS.get(word) ?? '';
  });
  return valid ? name : undefined;
}
