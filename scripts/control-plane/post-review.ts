import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';
import type { AdmissionResponse } from '../../src/server/response.ts';

/** The HTTP status, and the review's response if there is one. */
export type Answer = { code?: number } & Partial<AdmissionResponse>;

/** Posts a review straight to a guard on this machine, at exactly this path. */
export async function postAt(guard: { port: number }, body: unknown, path: string): Promise<Answer> {
  const payload = typeof body === 'string' ? body : JSON.stringify(body);
  const headers = { 'content-type': 'application/json', 'content-length': Buffer.byteLength(payload) };
  const outgoing = request({
    host: '127.0.0.1',
    port: guard.port,
    path,
    method: 'POST',
    headers,
    rejectUnauthorized: false,
  });
  // A body that is refused for its size is cut off while it is being sent.
  const [incoming] = await once(outgoing.on('error', () => {}).end(payload), 'response');
  return { code: incoming.statusCode, ...JSON.parse(await text(incoming)).response };
}
