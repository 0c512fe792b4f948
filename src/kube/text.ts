interface HasNames {
  spec: { names: { kind: string; plural: string } };
}

/** Text from a cluster or a file, made safe for one line of a terminal, a log or a warning. */
export function oneLine(text: string): string {
  return text.replace(/\s*[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]+\s*/gu, ' ');
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 3)}...` : text;
}

/** "1,200". `toLocaleString` would page in megabytes of locale data. */
export function numeral(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** "1 Widget", "1,200 NetworkPolicies". */
export function countOf(crd: HasNames, count: number): string {
  return `${numeral(count)} ${count === 1 ? crd.spec.names.kind : pluralKind(crd)}`;
}

/** The plural resource name, with the kind's capitals. */
export function pluralKind({ spec }: HasNames): string {
  const { kind, plural } = spec.names;
  let shared = 0;
  while (shared < kind.length && kind[shared]?.toLowerCase() === plural[shared]) shared++;
  return kind.slice(0, shared) + plural.slice(shared);
}

/** Some tools delete and re-create whatever was refused with this word. A shell reads the split word whole. */
export function withoutRecreateTrigger(text: string): string {
  return text.replace(/(immut)(able)/gi, "$1''$2");
}
