// In a pattern, `*` stands for any text, and nothing else is special.

export function matches(patterns: string[], name: string): boolean {
  return patterns.some((pattern) => matchesPattern(pattern, name));
}

/** Glob libraries compile to backtracking expressions and give `\`, which user names hold, a meaning. */
export function matchesPattern(pattern: string, name: string): boolean {
  const [head = '', ...parts] = pattern.split('*');
  const tail = parts.pop();
  if (tail === undefined) return name === head;
  let at = head.length;
  for (const part of parts) {
    const found = name.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return name.startsWith(head) && name.endsWith(tail) && at <= name.length - tail.length;
}

/** The names that the patterns match, each once and in the patterns' order. One that matches no `noun` is an error. */
export function selectNames(patterns: string[], names: string[], noun: string): string[] {
  const selected = patterns.flatMap((pattern) => {
    const found = names.filter((name) => matchesPattern(pattern, name));
    if (found.length === 0) throw new Error(`no ${noun} matches ${JSON.stringify(pattern)}`);
    return found.sort();
  });
  return [...new Set(selected)];
}
