/**
 * A diff notes the path of each place where two schemas differ. That can take far more memory than the schemas do: one
 * long name is part of every path below it, and one schema is compared with each other version. So the diffs count
 * their paths here, and stop at a limit.
 */
import { numeral } from '../kube/text.ts';
import type { Path } from './path.ts';

/** Giving all 10,000 fields of Argo's Workflow a schema at once takes about 58,000. */
export const PLACE_LIMIT = 100_000;
/** A path counts as one place for each stretch of this many characters. Few real ones are longer. */
const PLACE_LENGTH = 128;
/** What a step of a path counts for, at the least. */
const STEP_LENGTH = 8;
/** What else counts, in places. */
const WEIGHTS = {
  /** Looking through fields takes time even where none of them differs. */
  name: 1 / 25,
  /** Each object that lacks the field makes a violation of its own. */
  requiredField: 3,
  /** A scan compiles it. */
  rule: 10,
};

export class TooManyPlaces extends Error {
  constructor() {
    super(`its schemas differ in more than the limit of ${numeral(PLACE_LIMIT)} places`);
  }
}

let placesLeft = Number.POSITIVE_INFINITY;

/** The diffs that `work` runs share one limit. It must not be asynchronous. Outside it, nothing is limited. */
export function withPlaceLimit<T>(limit: number, work: () => T): T {
  placesLeft = limit;
  try {
    return work();
  } finally {
    placesLeft = Number.POSITIVE_INFINITY;
  }
}

/** Returns the path, or throws `TooManyPlaces`. */
export function counted(path: Path): Path {
  let length = 0;
  for (const step of path) length += Math.max(STEP_LENGTH, typeof step === 'string' ? step.length : 0);
  spend(Math.max(1, length / PLACE_LENGTH));
  return path;
}

/** The same for a list of what is not a path. */
export function countedAs<T>(kind: keyof typeof WEIGHTS, items: T[]): T[] {
  spend(items.length * WEIGHTS[kind]);
  return items;
}

function spend(places: number): void {
  placesLeft -= places;
  if (placesLeft < 0) throw new TooManyPlaces();
}
