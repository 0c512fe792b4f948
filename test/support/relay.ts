import { once } from 'node:events';
import { createServer } from 'node:http';
import { request } from 'node:https';
import { pipeline } from 'node:stream';
import { MAIN } from '../../scripts/control-plane/guard.ts';
import { startDaemon, waitFor } from '../../scripts/control-plane/process.ts';
import { loadCredentials } from '../../src/client/credentials.ts';
import { kubeconfigAt } from './cli.ts';
import { KEEP_CONNECTIONS } from './webhook-server.ts';

/**
 * Passes requests to the real API server as `kubeconfig`'s user. `before(url, method)` may delay one, and sees them all.
 * `fault(url)` may return the `{ code, message, headers }` to answer with instead, and `portFor(url)` another API server's.
 */
export async function startRelay(plane, kubeconfig) {
  const credentials = loadCredentials({ kubeconfig });
  const { hostname, port } = new URL(credentials.server);
  const relay = { answers: [], completed: new Set(), dropConnections: () => server.closeAllConnections() };
  const server = createServer(KEEP_CONNECTIONS, async (incoming, outgoing) => {
    await relay.before?.(incoming.url, incoming.method);
    const fault = relay.fault?.(incoming.url);
    if (fault) return outgoing.writeHead(fault.code, fault.headers).end(JSON.stringify({ message: fault.message }));
    const auth = await credentials.current();
    const options = {
      ...auth,
      hostname,
      port: relay.portFor?.(incoming.url) ?? port,
      path: incoming.url,
      method: incoming.method,
      headers: { ...incoming.headers, ...auth.headers },
    };
    const upstream = request(options, (answer) => {
      const seen = {
        url: incoming.url,
        method: incoming.method,
        code: answer.statusCode,
        warning: answer.headers.warning,
      };
      relay.answers.push(seen);
      answer.on('end', () => relay.completed.add(seen));
      // The client may have given up by now, and Node 24 throws on a pipe to a closed stream.
      if (outgoing.destroyed) return answer.destroy();
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    incoming.pipe(upstream.on('error', () => outgoing.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  relay.kubeconfig = kubeconfigAt(plane.dir, `http://127.0.0.1:${server.address().port}`);
  relay.stop = () => server.close().closeAllConnections();
  return relay;
}

/** Kills a command at an exact point: it reaches the API server through a relay that stalls after this many writes. */
export async function killAfterWrites(plane, args, writes) {
  const relay = await startRelay(plane, plane.kubeconfig);
  let started = 0;
  relay.before = (_, method) => method !== 'GET' && ++started > writes && new Promise(() => {});
  const finished = async () => relay.answers.filter(({ method }) => method !== 'GET').length === writes;
  const running = startDaemon(process.execPath, [MAIN, ...args, '--kubeconfig', relay.kubeconfig]);
  try {
    await waitFor('the command to be midway', finished, running);
  } finally {
    await running.stop();
    relay.stop();
  }
}

/** A `fault` that answers as an overloaded API server does. */
export const throttling = () => ({ code: 429, message: 'Too many requests', headers: { 'retry-after': '1' } });
