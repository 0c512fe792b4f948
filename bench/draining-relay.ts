import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type ApiRequest, connect } from '../src/client/api.ts';
import { ApiError } from '../src/client/errors.ts';
import type { ApiPath } from '../src/client/paths.ts';
import type { Rig } from './rig.ts';

export interface DrainingRelay {
  /** Leads through the relay, which acts as the server's ServiceAccount. */
  kubeconfig: string;
  stop(): void;
}

/** Reads each answer to its end, so that a page counts in full even if its client abandons it. */
export async function startDrainingRelay(
  rig: Rig,
  onAnswer: (url: URL, bytes: number) => void,
): Promise<DrainingRelay> {
  const api = connect({ kubeconfig: rig.installed.kubeconfig });
  const relay = createServer(async (incoming, outgoing) => {
    const url = new URL(incoming.url ?? '', 'http://relay');
    const { method, headers } = incoming;
    try {
      const answer = await api.stream({
        path: url.pathname as ApiPath,
        query: Object.fromEntries(url.searchParams),
        method: method as ApiRequest['method'],
        body: method === 'GET' ? undefined : await text(incoming),
        contentType: headers['content-type'],
        accept: headers.accept,
        retries: 0,
      });
      outgoing.flushHeaders();
      let bytes = 0;
      for await (const chunk of answer) {
        bytes += chunk.length;
        outgoing.write(chunk);
      }
      if (!url.searchParams.has('watch')) onAnswer(url, bytes);
      outgoing.end();
    } catch (error) {
      if (error instanceof ApiError) outgoing.writeHead(error.code).end(JSON.stringify(error.status));
      else outgoing.destroy();
    }
  });
  await once(relay.listen(0, '127.0.0.1'), 'listening');
  return { kubeconfig: await kubeconfigFor(rig, relay), stop: () => relay.close().closeAllConnections() };
}

async function kubeconfigFor({ plane }: Rig, relay: Server): Promise<string> {
  const cluster = {
    server: `http://127.0.0.1:${(relay.address() as AddressInfo).port}`,
    'insecure-skip-tls-verify': true,
  };
  const config = {
    clusters: [{ name: 'relay', cluster }],
    users: [{ name: 'relay', user: {} }],
    contexts: [{ name: 'relay', context: { cluster: 'relay', user: 'relay' } }],
    'current-context': 'relay',
  };
  const file = join(plane.dir, 'relay-kubeconfig');
  await writeFile(file, JSON.stringify(config));
  return file;
}
