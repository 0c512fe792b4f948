import { readFile } from 'node:fs/promises';
import { pause } from '../client/reconcile.ts';
import { decodeText } from '../kube/documents/decode.ts';
import { messageOf } from '../util/errors.ts';

const POLL_MS = 1000;

export interface FileFollower {
  /** Gets the file's text: first, and after each change. What it throws goes to `onError`. */
  onText(text: string): void;
  /** Gets a fault once, for as long as it stays the same. */
  onError(error: unknown): void;
  signal: AbortSignal;
}

/**
 * Follows a mounted file until the signal aborts. Never rejects.
 * It polls, because a kubelet replaces such a file by swapping a symbolic link further up its path.
 */
export async function followFile(file: string, { onText, onError, signal }: FileFollower): Promise<void> {
  let lastText: string | undefined;
  let lastFault: string | undefined;

  function take(text: string): void {
    if (text === lastText) return;
    [lastText, lastFault] = [text, undefined];
    try {
      onText(text);
    } catch (error) {
      onError(error);
    }
  }

  function fail(error: unknown): void {
    if (messageOf(error) === lastFault) return;
    [lastText, lastFault] = [undefined, messageOf(error)];
    onError(error);
  }

  while (!signal.aborted) {
    await readFile(file).then(decodeText).then(take, fail);
    await pause(POLL_MS, signal);
  }
}
