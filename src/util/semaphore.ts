import pLimit from 'p-limit';

/** Each call resolves once one of the places is free, to the function that gives it back. That may be called twice. */
export function semaphore(places: number): () => Promise<() => void> {
  const limit = pLimit(places);
  return () => new Promise((grant) => void limit(() => new Promise<void>((release) => grant(release))));
}
