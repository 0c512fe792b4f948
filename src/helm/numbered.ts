/** Orders two versions such as `v1.10.2` by their first three numbers. It is 0 if either has none. */
export function compareNumbered(a = '', b = ''): number {
  const [first, second] = [a, b].map((text) => /^v?(\d+)\.(\d+)\.(\d+)/.exec(text)?.slice(1).map(Number));
  if (!first || !second) return 0;
  return Math.sign(first.map((part, index) => part - (second[index] ?? 0)).find(Boolean) ?? 0);
}
