export type Group<T> = [T, ...T[]];

/** The items whose keys are equal as JSON, in the order in which they first appear. Node 20 has no `Map.groupBy`. */
export function groupBy<T>(items: T[], keyOf: (item: T) => unknown): Group<T>[] {
  const groups = new Map<string, Group<T>>();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}
