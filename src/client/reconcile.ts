import { messageOf } from '../util/errors.ts';
import { pause } from './poll.ts';

const ROUND_TIMEOUT_MS = 20_000;
const RETRY_MS = 1000;
const RESYNC_MS = 60_000;
/** Folds a burst of changes into one round, and bounds the cost of a tool that keeps undoing our writes. */
const PAUSE_MS = 100;

export interface RoundOutcome {
  /** Any of these, like a rejection, brings the next round within a second. */
  problems?: string[];
  /** When another round is needed, even if nothing changes. */
  dueAt?: number;
}

export interface Reconciler {
  /** One round, which reads for itself what it acts on. Its signal aborts after 20 seconds. */
  reconcile(signal: AbortSignal): Promise<RoundOutcome>;
  /** Starts the watches. It is called after the first round, so that their connections do not slow that down. */
  watch?(): void;
  /** Gets each problem that the round before did not have. */
  onProblem(problem: string): void;
  signal: AbortSignal;
}

/**
 * The one background loop. It reconciles at once, and then whenever something is due and at least once a minute, until
 * the signal aborts. Call the result to prompt a round.
 */
export function reconcileForever({ reconcile, watch, onProblem, signal }: Reconciler): () => void {
  let prompted = new AbortController();
  let round = new AbortController();
  signal.addEventListener('abort', () => {
    prompted.abort();
    round.abort();
  });

  async function loop(): Promise<void> {
    let reported: string[] | undefined;
    while (!signal.aborted) {
      prompted = new AbortController();
      round = new AbortController();
      const timer = setTimeout(() => round.abort(new Error('the API server did not answer in time')), ROUND_TIMEOUT_MS);
      const { problems = [], dueAt = Infinity } = await reconcile(round.signal).catch(
        (error: unknown): RoundOutcome => ({ problems: [messageOf(error)] }),
      );
      clearTimeout(timer);
      if (signal.aborted) return;
      if (!reported) watch?.();
      problems.filter((problem) => !reported?.includes(problem)).forEach(onProblem);
      reported = problems;
      await pause(PAUSE_MS, signal);
      await pause(Math.min(dueAt - Date.now(), problems.length > 0 ? RETRY_MS : RESYNC_MS), prompted.signal);
    }
  }

  void loop();
  return () => prompted.abort();
}
