import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** As kubectl reads a file: UTF-8, unless a byte order mark says that it is UTF-16. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes);
}
