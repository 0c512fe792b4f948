import type { KubeObject } from '../kube/types.ts';
import type { Harm } from './concern.ts';

/** Keeps the first of the harms that have the same key. */
export function firstOfEach<T extends Harm>(harms: T[], keyOf: (harm: T) => string | undefined): T[] {
  if (harms.length < 2) return harms;
  const seen = new Set<string | undefined>();
  return harms.filter((harm) => !seen.has(keyOf(harm)) && seen.add(keyOf(harm)));
}

export function pathAndReason({ path, reason }: Harm): string {
  return `${path} ${reason}`;
}

/** Without the keys that are undefined, and those that are not a harm's. */
export function plain({ version, path, reason }: Harm): Harm {
  return { ...(version && { version }), ...(path && { path }), ...(reason && { reason }) };
}

/** Lets several rules share one analysis. They get each object in turn, so only the last answer is kept. */
export function perObject<T>(analyse: (object: KubeObject) => T): (object: KubeObject) => T {
  let last: { object: KubeObject; answer: T } | undefined;
  return (object) => {
    if (last?.object !== object) last = { object, answer: analyse(object) };
    return last.answer;
  };
}
