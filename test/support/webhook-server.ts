import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { issuerFor } from '../../src/tls/issue.ts';

/** Node closes an idle connection after 5 s by default, which fails a request that is already on its way there. */
export const KEEP_CONNECTIONS = { keepAliveTimeout: 0 };

/** Serves a webhook on loopback. `answer` gets each review's request. If it gives no response, the connection is dropped. */
export async function serveWebhook(answer) {
  const issuer = issuerFor(['127.0.0.1']);
  const ca = await issuer.ca(Date.now(), 86_400_000);
  const { certificate, key } = await issuer.serving(ca, Date.now(), 86_400_000);
  const server = createServer({ cert: certificate.pem, key, ...KEEP_CONNECTIONS }, async (incoming, outgoing) => {
    // The API server hangs up in the middle of a call when its own client has gone.
    const { request, ...review } = await json(incoming).catch(() => ({}));
    const response = request && (await answer(request));
    if (!response) return outgoing.destroy();
    const body = { ...review, response: { uid: request.uid, ...response } };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify(body));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca.certificate.pem) },
    stop: () => server.close().closeAllConnections(),
  };
}
