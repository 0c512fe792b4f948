import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import pMap from 'p-map';
import { startBalancer } from '../scripts/control-plane/balancer.ts';
import { type Daemon, freePort, startDaemon, waitFor } from '../scripts/control-plane/process.ts';
import { MUTATING_WEBHOOKS, subPath, VALIDATING_WEBHOOKS } from '../src/client/paths.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE } from '../src/kube/names.ts';
import { writeCertificates } from '../src/tls/write-files.ts';
import type { Arm } from './fixtures.ts';
import type { FloorServerOptions } from './floor-server.ts';
import type { Rig } from './rig.ts';

const SERVER = fileURLToPath(new URL('floor-server.ts', import.meta.url));

interface Webhook {
  clientConfig: { service: object };
  objectSelector: { matchLabels: object };
}

export interface FloorOptions extends Pick<FloorServerOptions, 'reads' | 'denial'> {
  /** Several are put behind a balancer. */
  replicas?: number;
  /** The label of the CRDs that it is called for. By default `floor`. */
  arm?: Arm;
}

/**
 * The shipped webhooks, called for the CRDs of one arm, in front of a server that judges nothing. It runs as the
 * guard does, in processes of its own and with the guard's ServiceAccount. Resolves to the function that stops it.
 */
export async function startFloor(rig: Rig, options: FloorOptions): Promise<() => Promise<unknown>> {
  const { replicas = 1, arm = 'floor', ...behaviour } = options;
  const service = { name: DEFAULT_NAME, namespace: DEFAULT_NAMESPACE, port: await freePort() };
  const { ca, cert, key } = await writeCertificates({ ...service, dir: join(rig.plane.dir, arm) });
  await copyWebhooks(rig, arm, service, await readFile(ca, 'base64'));

  const { kubeconfig } = rig.installed;
  const ports = replicas === 1 ? [service.port] : await pMap(Array.from({ length: replicas }), freePort);
  const servers = await pMap(ports, (port) => startServer({ port, cert, key, kubeconfig, ...behaviour }));
  const balancer = replicas === 1 ? undefined : await startBalancer(service.port, () => ports);
  return () => Promise.all([balancer?.stop(), ...servers.map((server) => server.stop())]);
}

async function startServer(options: FloorServerOptions): Promise<Daemon> {
  const server = startDaemon(process.execPath, ['--import', 'tsx', SERVER, JSON.stringify(options)]);
  await waitFor('the floor to listen', async () => server.output().includes('listening'), server);
  return server;
}

async function copyWebhooks({ plane }: Rig, arm: Arm, service: object, caBundle: string): Promise<void> {
  for (const path of [VALIDATING_WEBHOOKS, MUTATING_WEBHOOKS]) {
    const shipped = await plane.api.json<{ webhooks: Webhook[] }>({ path: subPath(path, DEFAULT_NAME) });
    const webhooks = shipped.webhooks.map(({ clientConfig, objectSelector, ...rest }) => ({
      ...rest,
      clientConfig: { service: { ...clientConfig.service, ...service }, caBundle },
      objectSelector: { ...objectSelector, matchLabels: { ...objectSelector.matchLabels, arm } },
    }));
    await plane.api.text({ method: 'POST', path, body: { metadata: { name: arm }, webhooks } });
  }
}
