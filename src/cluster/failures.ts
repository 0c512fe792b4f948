import { ApiError, hasCode } from '../client/errors.ts';
import { poll } from '../client/poll.ts';
import { readDenial } from './denial.ts';

const CONFLICT_ATTEMPTS = 20;
const STALLED_MS = 120_000;

/** An object that an operation could not write. */
export interface Failure {
  object: string;
  cause: string;
}

/** Why the API server refused one object. An error that every other object would meet too is thrown again. */
export function refusalOf(error: unknown): string {
  if (!(error instanceof ApiError) || error.code === 401 || lacksPermission(error)) throw error;
  const causes = error.code === 422 ? (error.status.details?.causes ?? []).filter(({ field }) => field) : [];
  if (causes.length === 0) return error.message;
  // The server's own message quotes values.
  const fields = causes.map(({ field, reason }) => `${field === '<nil>' ? 'the object' : field} (${reason})`);
  return `fails validation: ${[...new Set(fields)].join(', ')}`;
}

export function lacksPermission(error: unknown): boolean {
  return hasCode(error, 403) && / cannot \w+ resource /.test(error.message);
}

/** Runs `write` again while someone else's write gets in first. It must read the object afresh on a retry. */
export async function retryConflicts<T>(write: (retry: boolean) => Promise<T>): Promise<T> {
  let conflict: unknown;
  for await (const { number } of poll({ everyMs: (attempt) => Math.random() * 20 * attempt })) {
    try {
      return await write(number > 1);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      conflict = error;
    }
    if (number === CONFLICT_ATTEMPTS) break;
  }
  throw conflict;
}

export function isStillChecking(error: unknown): boolean {
  return readDenial(error)?.retry !== undefined;
}

/** Runs `write` again while the webhook is busy or scanning in the background, until that stops making progress. */
export async function retryWhileChecking<T>(write: () => Promise<T>, waiting?: () => void): Promise<T> {
  let denial: unknown;
  for await (const { noteProgress } of poll({ everyMs: 1000, patienceMs: STALLED_MS })) {
    try {
      return await write();
    } catch (error) {
      if (!isStillChecking(error)) throw error;
      denial = error;
      noteProgress(readDenial(error)?.retry);
      waiting?.();
    }
  }
  throw denial;
}
