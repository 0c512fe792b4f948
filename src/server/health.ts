import Fastify, { type FastifyInstance } from 'fastify';
import type { Registry } from 'prom-client';

export interface HealthOptions {
  /** Why this replica should get no traffic, if so. */
  notReady(): string | undefined;
  /** Brings the gauges up to date and returns their registry. */
  collect(): Registry;
}

export function buildHealthApp({ notReady, collect }: HealthOptions): FastifyInstance {
  const app = Fastify({ forceCloseConnections: true });
  app.get('/healthz', async () => 'ok\n');
  app.get('/readyz', async (_, reply) => {
    const reason = notReady();
    return reply.code(reason ? 503 : 200).send(`${reason ?? 'ok'}\n`);
  });
  app.get('/metrics', async (_, reply) => {
    const registry = collect();
    return reply.type(registry.contentType).send(await registry.metrics());
  });
  return app;
}
