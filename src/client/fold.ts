import { groupBy } from '../util/group.ts';
import type { ContextOutcome } from './contexts.ts';

/** Something that was found alike in each of these contexts. */
export type Folded<T> = T & { contexts: string[] };

/** The items of all clusters that answered. Of those with equal keys, the first stands for all. */
export function foldAcross<R, T extends object>(
  outcomes: ContextOutcome<R>[],
  itemsOf: (result: R) => T[],
  keyOf: (item: T) => unknown = (item) => item,
): Folded<T>[] {
  const all = outcomes.flatMap(({ context, result }) =>
    (result ? itemsOf(result) : []).map((item) => ({ context, item })),
  );
  return groupBy(all, ({ item }) => keyOf(item)).map((group) => ({
    ...group[0].item,
    contexts: [...new Set(group.map(({ context }) => context))],
  }));
}
