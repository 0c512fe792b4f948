/**
 * Nothing marks the end of a watch's replay, and a bookmark would take a second or two for every delete of a CRD. So a
 * replay counts as over when its watch has been quiet. This says for how long.
 */
import { pause } from '../client/poll.ts';

const QUIET_MS = 50;
const LONG_QUIET_MS = 1000;
/** A chunk of this size is part of a large object, or of many. */
const BULK_BYTES = 16_000;

let lastBulkAt = 0;

/** Call it for every chunk of every history's watch. */
export function noteChunk({ length }: Buffer): void {
  if (length >= BULK_BYTES) lastBulkAt = Date.now();
}

/** It waits longer if no count can confirm the end, or while the API server is busy sending any CRD's objects in bulk. */
export async function waitOutQuiet({ isCounted }: { isCounted: boolean }): Promise<void> {
  await pause(QUIET_MS);
  if (!isCounted || Date.now() - lastBulkAt < LONG_QUIET_MS) await pause(LONG_QUIET_MS - QUIET_MS);
}
