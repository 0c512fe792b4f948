import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { waitFor } from '../../scripts/control-plane/process.ts';
import { MUTATING_WEBHOOKS, subPath } from '../../src/client/paths.ts';
import { readableVersions } from '../../src/kube/crd.ts';
import { issuerFor } from '../../src/tls/issue.ts';
import { createObject } from './cluster.ts';
import { objectOf } from './crds.ts';

/** An operator's admission webhook on loopback. `admit` gets each object and operation, and gives a `refusal` or a `patch`. */
export async function startWebhook(plane, crd, admit, operations = ['CREATE']) {
  const issuer = issuerFor(['127.0.0.1']);
  const ca = await issuer.ca(Date.now(), 86_400_000);
  const pair = await issuer.serving(ca, Date.now(), 86_400_000);
  let called = false;
  const server = createServer({ cert: pair.certificate.pem, key: pair.key }, async (incoming, outgoing) => {
    // The API server hangs up in the middle of a call when its own client has gone.
    const { request, ...review } = await json(incoming).catch(() => ({}));
    if (!request) return outgoing.destroy();
    called = true;
    const { refusal, patch } = await admit(request.object, request.operation);
    const response = {
      uid: request.uid,
      allowed: !refusal,
      status: { message: refusal },
      ...(patch && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) }),
    };
    outgoing.setHeader('content-type', 'application/json').end(JSON.stringify({ ...review, response }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { name } = crd.metadata;
  const webhook = {
    name,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    clientConfig: { url: `https://127.0.0.1:${server.address().port}`, caBundle: btoa(ca.certificate.pem) },
    rules: [{ apiGroups: [crd.spec.group], apiVersions: ['*'], resources: ['*/*'], operations }],
  };
  await plane.api.json({ method: 'POST', path: MUTATING_WEBHOOKS, body: { metadata: { name }, webhooks: [webhook] } });
  await waitFor('the webhook to be called', async () => {
    await createObject(plane, crd, objectOf(crd, 'probe', { at: readableVersions(crd)[0] }), { dryRun: 'All' });
    return called;
  });
  return {
    async stop() {
      await plane.api.text({ method: 'DELETE', path: subPath(MUTATING_WEBHOOKS, name) });
      server.close().closeAllConnections();
    },
  };
}
