import type { IncomingMessage } from 'node:http';

/** The same as Go's. */
const MAX_REDIRECTS = 10;

export interface Hop {
  from: URL;
  method: string;
  /** How many redirects came before this answer. */
  earlier: number;
  /** The kubeconfig names a CA, so no other host can pass for the cluster. */
  hasOwnCa: boolean;
}

/**
 * Where to send the same request next, or undefined if the answer is no redirect. The credentials go along, as
 * kubectl's do, so this throws where they could reach a stranger.
 */
export function redirectTarget({ statusCode = 0, headers }: IncomingMessage, hop: Hop): URL | undefined {
  if (![301, 302, 303, 307, 308].includes(statusCode) || !headers.location) return undefined;
  const to = new URL(headers.location, hop.from);
  const refusal = whyNotFollowed(statusCode, to, hop);
  if (refusal) throw new Error(`${hop.from.origin} redirects to ${to.origin} (${statusCode}), ${refusal}`);
  return to;
}

function whyNotFollowed(code: number, to: URL, { from, method, earlier, hasOwnCa }: Hop): string | undefined {
  if (earlier >= MAX_REDIRECTS) return `after ${MAX_REDIRECTS} other redirects`;
  // Go would send a GET in its place, and report a write that was never made as done.
  if (code < 307 && method !== 'GET') return `which would turn a ${method} into a GET`;
  const isTrusted = to.hostname === from.hostname || (hasOwnCa && to.protocol === 'https:');
  if (to.protocol === from.protocol && isTrusted) return undefined;
  return "which gets no credentials unless it is the kubeconfig's server";
}
