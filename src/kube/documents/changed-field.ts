import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../json.ts';
import { LAST_LINE, type Steps } from './positions.ts';

/** A field or a list's item. Items are told apart by their names if they have any, as a CRD's versions do. */
interface Child {
  id: unknown;
  step: string | number;
  value: unknown;
}

/** What a reader looks for first among several changes, and what last. */
const RANKS = new Map<unknown, number>([
  ...['chart', 'version', 'ref', 'targetRevision'].map((key): [string, number] => [key, -1]),
  ...['description', 'metadata'].map((key): [string, number] => [key, 1]),
]);

/**
 * The steps to a changed value in `after`: at or below `steps` if there is one, and else as near to them as can be.
 * Something that was removed is stood in for by what now follows the gap. Undefined if nothing has changed.
 */
export function firstChange(before: unknown, after: unknown, [step, ...rest]: Steps): Steps | undefined {
  if (isDeepStrictEqual(before, after)) return undefined;
  const [old, current] = [childrenOf(before), childrenOf(after)];
  if (old.length === 0 || current.length === 0) return [];
  const removed = old.filter(({ id }) => !current.some((child) => child.id === id));
  const changeAt = (child: Child, further: Steps): Steps | undefined => {
    const earlier = old.find(({ id }) => id === child.id);
    const below = earlier ? firstChange(earlier.value, child.value, further) : further;
    return below && [child.step, ...below];
  };
  const gapOf = (gone: Child): Steps => {
    const added = current.find(({ id }) => !old.some((child) => child.id === id));
    const [next] = old.slice(old.indexOf(gone)).flatMap(({ id }) => current.filter((child) => child.id === id));
    return [(added ?? next)?.step ?? LAST_LINE];
  };

  const named = current.find((child) => child.step === step);
  const atNamed = named && changeAt(named, rest);
  if (atNamed) return atNamed;
  const gone = named || step === undefined ? undefined : (removed.find((child) => child.step === step) ?? removed[0]);
  if (gone) return gapOf(gone);
  const ranked = current.toSorted((a, b) => (RANKS.get(a.id) ?? 0) - (RANKS.get(b.id) ?? 0));
  for (const child of ranked) {
    const steps = changeAt(child, []);
    if (steps) return steps;
  }
  return removed[0] ? gapOf(removed[0]) : [];
}

function childrenOf(value: unknown): Child[] {
  if (Array.isArray(value)) {
    return value.map((item, step) => ({ id: isObject(item) ? (item.name ?? step) : item, step, value: item }));
  }
  return isObject(value) ? Object.entries(value).map(([step, item]) => ({ id: step, step, value: item })) : [];
}
