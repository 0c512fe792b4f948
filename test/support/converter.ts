import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { issuerFor } from '../../src/tls/issue.ts';

/**
 * A conversion webhook on loopback. `convert` gets an object's spec and the version that is wanted.
 * Set `state` to `dead` or `hanging` to break it. `before(objects)` may delay a call, or edit its objects.
 */
export async function startConverter(convert = (spec) => spec) {
  const issuer = issuerFor(['127.0.0.1']);
  const ca = await issuer.ca(Date.now(), 86_400_000);
  const pair = await issuer.serving(ca, Date.now(), 86_400_000);
  const converter = { state: 'working', stop: () => server.close().closeAllConnections() };
  const server = createServer({ cert: pair.certificate.pem, key: pair.key }, async (incoming, outgoing) => {
    if (converter.state === 'dead') return incoming.socket.destroy();
    if (converter.state === 'hanging') return;
    // The API server hangs up in the middle of a call when its own client has gone.
    const { request, ...review } = await json(incoming).catch(() => ({}));
    if (!request) return outgoing.destroy();
    await converter.before?.(request.objects);
    const apiVersion = request.desiredAPIVersion;
    const convertedObjects = request.objects.map((object) => ({
      ...object,
      apiVersion,
      spec: convert(object.spec, apiVersion.split('/')[1]),
    }));
    const response = { uid: request.uid, result: { status: 'Success' }, convertedObjects };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const clientConfig = { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca.certificate.pem) };
  converter.conversion = { strategy: 'Webhook', webhook: { conversionReviewVersions: ['v1'], clientConfig } };
  return converter;
}
