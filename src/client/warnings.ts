import type { IncomingMessage } from 'node:http';

/** A header such as `299 - "text"`, in which a backslash escapes the next character. */
const WARNING = /299 \S+ "((?:[^"\\]|\\.)*)"/g;

/** What kubectl would print as warnings for this response. */
export function warningsOf({ headers }: IncomingMessage): string[] {
  // Node reads headers as Latin-1, and the API server writes UTF-8.
  const header = Buffer.from(headers.warning ?? '', 'latin1').toString();
  return [...header.matchAll(WARNING)].map(([, text = '']) => text.replace(/\\(.)/g, '$1'));
}
