import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';

export interface Balancer {
  /** Breaks every connection, whatever is under way on it. */
  cut(): void;
  /** Closes idle connections and waits until their clients have noticed, so that no later call can race with it. */
  closeIdle(): Promise<unknown>;
  stop(): Promise<unknown>;
}

/**
 * Plays kube-proxy on a loopback port: each new connection goes to the next of `backends()`, and an open one stays
 * where it is even after its backend has left the list.
 */
export async function startBalancer(port: number, backends: () => number[]): Promise<Balancer> {
  const clients = new Set<Socket>();
  let connections = 0;
  const server = createServer({ allowHalfOpen: true, noDelay: true }, (client) => {
    const ports = backends();
    const next = ports[connections++ % ports.length];
    if (next === undefined) {
      client.resetAndDestroy();
      return;
    }
    const backend = connect({ host: '127.0.0.1', port: next, noDelay: true });
    clients.add(client);
    client.on('error', () => {}).pipe(backend);
    backend.on('error', () => client.destroy()).pipe(client);
    client.on('close', () => {
      clients.delete(client);
      backend.destroy();
    });
  });
  await once(server.listen(port, '127.0.0.1'), 'listening');

  function cut(): void {
    for (const client of clients) client.destroy();
  }

  return {
    cut,
    closeIdle: () =>
      Promise.all(
        [...clients].map((client) => new Promise((resolve) => client.unpipe().resume().end().on('close', resolve))),
      ),
    stop(): Promise<unknown> {
      cut();
      return once(server.close(), 'close');
    },
  };
}
