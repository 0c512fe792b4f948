import { setFlagsFromString } from 'node:v8';

/**
 * Keeps memory near what is live, for work that runs long. V8's defaults go by the machine's memory.
 * Call it after the imports: a changed flag makes Node compile its own modules from source.
 */
export function boundHeap(): void {
  // On Node 24 the young generation would grow to 128 MiB.
  setFlagsFromString('--semi-space-growth-factor=1');
  // Garbage would grow to four times what is live.
  setFlagsFromString('--heap-growing-percent=15');
  // The code of every schema that ajv has compiled would be kept.
  setFlagsFromString('--no-compilation-cache');
}
