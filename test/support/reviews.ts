import { once } from 'node:events';
import { request } from 'node:https';
import { text } from 'node:stream/consumers';

/** A review as the API server sends it. With no `object`, it is a delete. */
export const reviewOf = (oldObject, object = null, rest = {}) => ({
  apiVersion: 'admission.k8s.io/v1',
  kind: 'AdmissionReview',
  request: {
    uid: 'r1',
    operation: object ? 'UPDATE' : 'DELETE',
    userInfo: { username: 'u' },
    oldObject,
    object,
    ...rest,
  },
});

/** Posts straight to a route of a guard that the test started, with the secret that the API server would use. */
export async function post(guard, body, target = '/validate?timeout=10s') {
  const [route] = target.split('?');
  return postAt(guard, body, target.replace(route, await guard.pathOf(route)));
}

/** Posts to exactly this path. */
export async function postAt(guard, body, path) {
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
