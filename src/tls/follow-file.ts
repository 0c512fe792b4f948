import { readFile } from 'node:fs/promises';
import { type RoundOutcome, reconcileForever } from '../client/reconcile.ts';
import { decodeText } from '../kube/documents/decode.ts';

const POLL_MS = 1000;

export interface FileFollower {
  /** Gets the file's text: first, and after each change. What it throws goes to `onError`. */
  onText(text: string): void;
  /** Gets a fault once, for as long as it stays the same. */
  onError(error: unknown): void;
  signal: AbortSignal;
}

/**
 * Follows a mounted file until the signal aborts.
 * It polls, because a kubelet replaces such a file by swapping a symbolic link further up its path.
 */
export function followFile(file: string, { onText, onError, signal }: FileFollower): void {
  let last: string | undefined;
  async function reconcile(): Promise<RoundOutcome> {
    const before = last;
    // After a failed read, the same text counts as new.
    last = undefined;
    last = decodeText(await readFile(file));
    if (last !== before) onText(last);
    return { dueAt: Date.now() + POLL_MS };
  }
  reconcileForever({ reconcile, onProblem: (problem) => onError(new Error(problem)), signal });
}
