import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

/** About twice what an idle server takes. */
const SOFT_LIMIT_BYTES = 176 * 2 ** 20;
const CHECK_MS = 100;
/** Parsing and judging this much JSON takes longer than a full collection. */
const LARGE_JSON_BYTES = 2 ** 20;

/** Garbage would otherwise grow to four times what is live. */
const BELOW_LIMIT = '--heap-growing-percent=15 --no-optimize-for-size';
/** These trade speed for memory. The second keeps a heap from growing on while it is being collected. */
const ABOVE_LIMIT = '--heap-growing-percent=5 --optimize-for-size';

/**
 * Keeps memory near what is live, for work that runs long. V8's defaults go by the machine's memory.
 * Call it after the imports: a changed flag makes Node compile its own modules from source.
 */
export function boundHeap(): void {
  // On Node 24 the young generation would grow to 128 MiB.
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString(BELOW_LIMIT);
  // The code of every schema that ajv has compiled would be kept.
  setFlagsFromString('--no-compilation-cache');
}

/** Collects garbage harder, on every thread, for as long as the process is large. Node has no such limit of its own. */
export function keepSoftLimit(): void {
  let flags = BELOW_LIMIT;
  setInterval(() => {
    const wanted = process.memoryUsage.rss() > SOFT_LIMIT_BYTES ? ABOVE_LIMIT : BELOW_LIMIT;
    if (wanted !== flags) setFlagsFromString(wanted);
    flags = wanted;
  }, CHECK_MS).unref();
}

let collectGarbage: (() => void) | undefined;

/**
 * V8 collects beside the program, and falls behind one that parses megabytes in a row. So before a large process parses
 * another large text, it frees what the last one has left.
 */
export function makeRoomToParse(bytes: number): void {
  if (bytes < LARGE_JSON_BYTES || process.memoryUsage.rss() < SOFT_LIMIT_BYTES) return;
  if (!collectGarbage) {
    setFlagsFromString('--expose-gc');
    // Only a context that is made after that has the function.
    collectGarbage = runInNewContext('gc');
  }
  collectGarbage?.();
}
