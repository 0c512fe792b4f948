import { setMaxListeners } from 'node:events';
import type { Server } from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import { pino } from 'pino';
import { connect } from '../client/api.ts';
import type { ClusterOptions } from '../client/kubeconfig.ts';
import { type CertificateOptions, keepCertificates } from '../tls/certificates.ts';
import { followClientCa } from '../tls/client-ca.ts';
import { buildApp } from './app.ts';
import { logRefusedClients, requireClientName } from './client-auth.ts';
import { buildHealthApp } from './health.ts';
import { KnownCrds } from './known-crds.ts';
import { Metrics } from './metrics.ts';
import { followOwnPolicies } from './own-policies.ts';
import { PolicyKeeper } from './policy-keeper.ts';
import { createRoutes } from './routes.ts';
import { Safeguards } from './safeguards.ts';
import { Scanner, scanThread } from './scans/scanner.ts';
import { drainOnSignal } from './shutdown.ts';
import { keepWebhookPaths } from './webhook-paths.ts';

export interface ServeOptions {
  cluster: ClusterOptions;
  name: string;
  namespace: string;
  host?: string;
  port: number;
  healthPort: number;
  policyFile?: string;
  tls: Pick<CertificateOptions, 'files' | 'caLifetimeMs' | 'certLifetimeMs'>;
  clientAuth?: { caFile: string; names?: string[] };
  safeguards: { maxAgeMs: number; maxBytes: number; holdMs: number };
  pathLifetimeMs: number;
  shutdownDelayMs: number;
  logLevel: string;
}

/** Runs the webhook until a signal stops it. */
export async function serve(options: ServeOptions): Promise<void> {
  const { name, namespace, clientAuth } = options;
  const log = pino({ level: options.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime });
  const api = connect(options.cluster);
  const stop = new AbortController();
  // Every background loop listens to it, which Node would take for a leak.
  setMaxListeners(0, stop.signal);
  const metrics = new Metrics();
  metrics.includeProcess();
  const policy = new PolicyKeeper(log, metrics);
  const scanner = new Scanner(
    () => scanThread(options),
    log,
    (event) => metrics.scanEvent(event),
  );
  const shared = { api, log, metrics, name, namespace, signal: stop.signal };
  const crds = new KnownCrds(api, log, stop.signal);
  const missingPolicies = followOwnPolicies(shared);
  const safeguards = new Safeguards({ ...shared, ...options.safeguards, crds, missingPolicies });

  const routes = createRoutes({ ...shared, crds, scanner, safeguards, policy: () => policy.policy });
  const paths = keepWebhookPaths({ ...shared, lifetimeMs: options.pathLifetimeMs });
  const app = buildApp({ routes, isRegistered: paths.has, log, metrics, https: { requestCert: Boolean(clientAuth) } });
  logRefusedClients(app, log);
  if (clientAuth?.names) requireClientName(app, clientAuth.names);
  const shutdown = drainOnSignal(app, options.shutdownDelayMs);

  // The pair and the client CA change apart, but Node takes only a whole context.
  let accepted: SecureContextOptions = {};
  const secure = (change: SecureContextOptions): void => {
    const context = { ...accepted, ...change };
    (app.server as Server).setSecureContext(context);
    accepted = context;
  };
  if (clientAuth) await followClientCa(clientAuth.caFile, (ca) => secure({ ca }), log, stop.signal);
  const certificates = keepCertificates({ ...shared, ...options.tls, onPair: secure });
  void (options.policyFile
    ? policy.followFile(options.policyFile, stop.signal)
    : policy.followConfigMap(api, namespace, name, stop.signal));

  const notReady = (): string | undefined => {
    if (shutdown.begun) return 'shutting down';
    return (
      certificates.status().notReady ??
      paths.notReady() ??
      (policy.settled ? undefined : 'the policy has not been read yet')
    );
  };
  const health = buildHealthApp({
    notReady,
    collect(): Metrics['registry'] {
      metrics.certificates(certificates.status());
      metrics.ready(notReady() === undefined);
      return metrics.registry;
    },
  });

  // An empty host is every address, IPv6 too where there is any.
  const host = options.host ?? '';
  await app.listen({ host, port: options.port });
  await health.listen({ host, port: options.healthPort });
  log.info({ port: options.port, healthPort: options.healthPort, namespace, install: name }, 'listening');

  await shutdown.drained;
  await safeguards.stop();
  stop.abort();
  scanner.stop();
  await health.close();
  log.info('stopped');
}
