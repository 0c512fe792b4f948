import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:https';
import { join } from 'node:path';
import { freePort } from '../scripts/control-plane/process.ts';
import { MUTATING_WEBHOOKS, subPath, VALIDATING_WEBHOOKS } from '../src/client/paths.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { ADMIT, annotate } from '../src/server/response.ts';
import { writeCertificates } from '../src/tls/write-files.ts';
import type { Rig } from './rig.ts';

interface Webhook {
  clientConfig: { service: object };
  objectSelector: { matchLabels: object };
}

/**
 * What the API server alone spends on crd-keeper: the shipped webhooks, called for CRDs labelled `arm: floor`,
 * in front of a server that admits each review without parsing it. `beforeVerdict` is given the name of the CRD.
 * A new storage version gets an annotation, since a record of it takes at least that.
 */
export async function startFloor({ plane }: Rig, beforeVerdict?: (crd: string) => Promise<unknown>): Promise<Server> {
  const service = { name: DEFAULT_NAME, namespace: DEFAULT_NAMESPACE, port: await freePort() };
  const files = await writeCertificates({ ...service, dir: join(plane.dir, 'floor') });
  const caBundle = await readFile(files.ca, 'base64');
  for (const path of [VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS]) {
    const shipped = await plane.api.json<{ webhooks: Webhook[] }>({ path: subPath(path, DEFAULT_NAME) });
    const webhooks = shipped.webhooks.map(({ clientConfig, objectSelector, ...rest }) => ({
      ...rest,
      clientConfig: { service: { ...clientConfig.service, ...service }, caBundle },
      objectSelector: { ...objectSelector, matchLabels: { ...objectSelector.matchLabels, arm: 'floor' } },
    }));
    await plane.api.text({ method: 'POST', path, body: { metadata: { name: 'floor' }, webhooks } });
  }

  const tls = { cert: await readFile(files.cert), key: await readFile(files.key), keepAliveTimeout: 0 };
  const server = createServer(tls, (request, reply) => {
    let uid: string | undefined;
    let name: string | undefined;
    request.on('data', (chunk: Buffer) => {
      uid ??= /"uid":"([^"]+)"/.exec(chunk.toString())?.[1];
      name ??= /"name":"([^"]+)"/.exec(chunk.toString())?.[1];
    });
    request.on('end', async () => {
      if (name && request.url?.startsWith('/validate')) await beforeVerdict?.(name);
      const isRecord = request.url?.startsWith('/mutate/storage-record');
      const response = { uid, ...(isRecord ? annotate({ name: '' }, { floor: uid }) : ADMIT) };
      const review = { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
      reply.setHeader('content-type', 'application/json').end(JSON.stringify(review));
    });
  });
  await once(server.listen(service.port, '127.0.0.1'), 'listening');
  return server;
}
