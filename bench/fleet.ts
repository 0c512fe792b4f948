import { once } from 'node:events';
import { readFile, writeFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { parse } from 'yaml';
import { MAIN } from '../scripts/control-plane/guard.ts';
import { run } from '../scripts/control-plane/process.ts';
import { edited, install, widgetCrd } from './fixtures.ts';
import { interleave, printRatio } from './measure.ts';
import type { Rig } from './rig.ts';

const ROUND_TRIP_MS = 50;

/** Every context leads to the one API server, on connections of its own, so that server's work is counted too. */
export async function fleetCheck({ plane }: Rig, contexts: number, rounds: number): Promise<void> {
  const crd = widgetCrd('guard');
  await install(plane, crd, 20);
  const manifest = join(plane.dir, 'fleet-crd.json');
  await writeFile(manifest, JSON.stringify(edited(crd, (spec) => delete spec.properties?.ports)));

  const { clusters, users } = parse(await readFile(plane.kubeconfig, 'utf8'));
  const link = await slowLink(Number(new URL(plane.api.server).port));
  clusters[0].cluster.server = `https://127.0.0.1:${(link.address() as AddressInfo).port}`;
  const context = { cluster: clusters[0].name, user: users[0].name };
  const named = Array.from({ length: contexts }, (_, index) => ({ name: `prod-${index}`, context }));
  const kubeconfig = join(plane.dir, 'fleet-kubeconfig');
  await writeFile(kubeconfig, JSON.stringify({ clusters, users, contexts: named }));

  const check = (pattern: string, expected: number) => async (): Promise<void> => {
    const args = ['check', '-f', manifest, '--kubeconfig', kubeconfig, '--contexts', pattern];
    const { code, stdout, stderr } = await run(process.execPath, [MAIN, ...args]);
    if (code !== 1 || !stdout.includes(`: ${expected} denied.`)) throw new Error(`exit ${code}: ${stderr}${stdout}`);
  };
  try {
    const { one, all } = await interleave(
      { one: check('prod-0', 1), all: check('prod-*', contexts) },
      { rounds, warmUp: 1 },
    );
    printRatio(`check in ${contexts} contexts / in one, ${ROUND_TRIP_MS} ms away`, all, one);
  } finally {
    link.close();
  }
}

/** Delays the bytes in each direction, and so TLS's handshake as well. */
async function slowLink(port: number): Promise<Server> {
  const forward = (from: Socket, to: Socket): void => {
    from.on('data', (chunk) => setTimeout(() => to.write(chunk), ROUND_TRIP_MS / 2));
    from.on('close', () => setTimeout(() => to.destroy(), ROUND_TRIP_MS / 2));
    from.on('error', () => to.destroy());
  };
  const server = createServer({ noDelay: true }, (client) => {
    const upstream = connect({ host: '127.0.0.1', port, noDelay: true });
    forward(client, upstream);
    forward(upstream, client);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}
