import type { Server } from 'node:https';
import type { SecureContextOptions } from 'node:tls';
import { type Logger, pino } from 'pino';
import { type Api, connect } from '../cluster/api.ts';
import { crdVerifier } from '../cluster/known-crds.ts';
import type { ClusterOptions } from '../cluster/kubeconfig.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { type CertificateOptions, keepCertificates } from '../tls/certificates.ts';
import { followClientCa } from '../tls/client-ca.ts';
import { buildApp, type Route } from './app.ts';
import { createTrail } from './audit-trail.ts';
import { logRefusedClients, requireClientName } from './client-auth.ts';
import { withConversionMoves } from './conversion-move.ts';
import { createEventRecorder } from './events.ts';
import { buildHealthApp } from './health.ts';
import { helmKeepRoute } from './helm-keep.ts';
import { helmPreflightRoute } from './helm-preflight.ts';
import { Metrics } from './metrics.ts';
import { PolicyKeeper } from './policy-keeper.ts';
import { recordStorageRoute } from './record-storage.ts';
import { createReviewer } from './reviewer.ts';
import { Scanner, scanThread } from './scans/scanner.ts';
import { drainOnSignal } from './shutdown.ts';
import { validateRoute } from './validate.ts';

/** So that starting the scan thread does not compete with getting ready. */
const SCANNER_DELAY_MS = 1000;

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
  snapshots: { maxAgeMs: number; maxBytes: number };
  shutdownDelayMs: number;
  logLevel: string;
}

/** Runs the webhook until a signal stops it. */
export async function serve(options: ServeOptions): Promise<void> {
  const { name, namespace, clientAuth } = options;
  const log = pino({ level: options.logLevel, base: undefined, timestamp: pino.stdTimeFunctions.isoTime });
  const api = connect(options.cluster);
  const stop = new AbortController();
  const metrics = new Metrics();
  metrics.includeProcess();
  const policy = new PolicyKeeper(log, metrics);
  const scanner = new Scanner(
    () => scanThread(options.cluster),
    log,
    (event) => metrics.scanEvent(event),
  );

  const routes = createRoutes({ api, log, metrics, policy, scanner });
  const app = buildApp({ routes, log, metrics, https: { requestCert: Boolean(clientAuth) } });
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
  const certificates = keepCertificates({
    api,
    name,
    namespace,
    log,
    signal: stop.signal,
    onPair: secure,
    ...options.tls,
  });
  void (options.policyFile
    ? policy.followFile(options.policyFile, stop.signal)
    : policy.followConfigMap(api, namespace, name, stop.signal));

  const health = buildHealthApp({
    notReady(): string | undefined {
      if (shutdown.begun) return 'shutting down';
      return certificates.status().notReady ?? (policy.settled ? undefined : 'the policy has not been read yet');
    },
    collect(): Metrics['registry'] {
      metrics.certificates(certificates.status());
      return metrics.registry;
    },
  });

  // An empty host is every address, IPv6 too where there is any.
  const host = options.host ?? '';
  await app.listen({ host, port: options.port });
  await health.listen({ host, port: options.healthPort });
  log.info({ port: options.port, healthPort: options.healthPort, namespace, install: name }, 'listening');

  const warmUp = setTimeout(() => scanner.start(), SCANNER_DELAY_MS);

  await shutdown.drained;
  clearTimeout(warmUp);
  stop.abort();
  scanner.stop();
  await health.close();
  log.info('stopped');
}

interface Parts {
  api: Api;
  log: Logger;
  metrics: Metrics;
  policy: PolicyKeeper;
  scanner: Scanner;
}

function createRoutes({ api, log, metrics, policy, scanner }: Parts): Route<unknown>[] {
  const source = clusterSource(api);
  const verify = crdVerifier(api);
  const trail = createTrail(log, metrics, createEventRecorder(api, verify, log));
  const review = createReviewer({
    source,
    verify,
    log,
    scan: (request) => scanner.scan(request),
    policy: () => policy.policy,
  });
  const validate = validateRoute(api, review, trail);
  return [
    validate,
    helmPreflightRoute({
      api,
      review,
      trail,
      policy: () => policy.policy,
      readRelease: (...args) => scanner.readRelease(...args),
    }),
    withConversionMoves(recordStorageRoute(source, verify, log), validate),
    helmKeepRoute(() => policy.policy),
  ];
}
