import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { followServerVersion } from '../cluster/version.ts';
import type { Policy } from '../verdict/policy/policy.ts';
import { annotationsRoute } from './annotations.ts';
import type { Route } from './app.ts';
import { createTrail } from './audit-trail.ts';
import { keepGrant } from './grant.ts';
import { helmKeepRoute } from './helm-keep.ts';
import { helmPreflightRoute } from './helm-preflight.ts';
import type { KnownCrds } from './known-crds.ts';
import type { Metrics } from './metrics.ts';
import { namespaceDeleteRoute } from './namespace-delete.ts';
import { createReviewer } from './reviewer.ts';
import type { Safeguards } from './safeguards.ts';
import type { Scanner } from './scans/scanner.ts';
import { validateRoute } from './validate.ts';

export interface RouteDependencies {
  api: Api;
  log: Logger;
  metrics: Metrics;
  crds: KnownCrds;
  scanner: Scanner;
  safeguards: Safeguards;
  /** Of the install. */
  name: string;
  namespace: string;
  policy(): Policy;
  /** Ends the work that goes on in the background. */
  signal: AbortSignal;
}

/** Puts together what answers each path that the chart's webhooks name. */
export function createRoutes(dependencies: RouteDependencies): Route<unknown>[] {
  const { api, log, scanner, safeguards, policy, signal } = dependencies;
  const awaitGrant = keepGrant(dependencies);
  const source = clusterSource(api);
  const trail = createTrail(dependencies);
  const review = createReviewer({
    source,
    awaitGrant,
    log,
    scan: (...args) => scanner.scan(...args),
    policy,
    safeguards,
    kubernetes: followServerVersion(api, signal),
  });
  const validate = validateRoute(api, review, trail);
  return [
    validate,
    helmPreflightRoute({ api, review, trail, readRelease: (...args) => scanner.readRelease(...args) }),
    annotationsRoute(api, validate, log),
    helmKeepRoute(policy),
    namespaceDeleteRoute({ ...dependencies, awaitGrant }),
  ];
}
