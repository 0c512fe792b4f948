import { waitFor } from '../../scripts/control-plane/process.ts';
import { MUTATING_WEBHOOKS, subPath } from '../../src/client/paths.ts';
import { readableVersions } from '../../src/kube/crd.ts';
import { createObject } from './cluster.ts';
import { objectOf } from './crds.ts';
import { serveWebhook } from './webhook-server.ts';

/** An operator's admission webhook on loopback. `admit` gets each object and operation, and gives a `refusal` or a `patch`. */
export async function startWebhook(plane, crd, admit, operations = ['CREATE']) {
  let called = false;
  const server = await serveWebhook(async ({ object, operation }) => {
    called = true;
    const { refusal, patch } = await admit(object, operation);
    return {
      allowed: !refusal,
      status: { message: refusal },
      ...(patch && { patchType: 'JSONPatch', patch: btoa(JSON.stringify(patch)) }),
    };
  });
  const { name } = crd.metadata;
  const webhook = {
    name,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
    clientConfig: server.clientConfig,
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
      server.stop();
    },
  };
}
