import { setTimeout as sleep } from 'node:timers/promises';

export interface PollOptions {
  /** The pause after each attempt, or a function of that attempt's number. */
  everyMs: number | ((attempt: number) => number);
  /** No attempt follows one that ends this long after the start, or after the last progress. */
  patienceMs?: number;
  /** Its abort rejects the loop. */
  signal?: AbortSignal;
}

export interface PollAttempt {
  /** The first is 1. */
  number: number;
  /** Starts the patience afresh if `state`, such as a count of what is left, differs from the one noted before. */
  noteProgress(state: unknown): void;
}

/**
 * The one way to wait for something. The first attempt comes at once, and the loop ends when the patience runs out:
 *
 *     for await (const _ of poll({ everyMs: 100, patienceMs: 5000 })) if (await isReady()) return;
 *     throw new Error('it did not become ready');
 */
export async function* poll({ everyMs, patienceMs = Infinity, signal }: PollOptions): AsyncGenerator<PollAttempt> {
  let last: { state?: unknown; since: number } = { since: Date.now() };
  const noteProgress = (state: unknown): void => {
    if (state !== last.state) last = { state, since: Date.now() };
  };
  for (let number = 1; ; number++) {
    yield { number, noteProgress };
    if (Date.now() - last.since >= patienceMs) return;
    await sleep(typeof everyMs === 'number' ? everyMs : everyMs(number), undefined, { signal });
  }
}

/** For `everyMs`: pauses that double from `firstMs` on. */
export function doubling(firstMs: number): (attempt: number) => number {
  return (attempt) => firstMs * 2 ** (attempt - 1);
}

/** Waits for `ms`, or until the signal aborts. It is for time that must pass, where no condition can be polled. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(0, ms), undefined, { signal }).catch(() => {});
}

/** The result of `work`, or undefined at the deadline. The work then goes on. */
export function byDeadline<T>(work: Promise<T>, deadline: number): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, Math.max(0, deadline - Date.now()), undefined);
    work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
