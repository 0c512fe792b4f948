import type { ServerOptions } from 'node:https';
import Fastify, { type FastifyError, type FastifyInstance, type FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { clip, oneLine, withoutRecreateTrigger } from '../kube/text.ts';
import { messageOf } from '../util/errors.ts';
import { gateLargeBodies } from './body-gate.ts';
import type { Call } from './call.ts';
import type { Metrics } from './metrics.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import type { AdmissionRequest } from './review.ts';

/** An update carries the CRD twice, and JSON escaping can inflate each. The largest seen was 7.9 MB. */
export const BODY_LIMIT = 16 * 2 ** 20;
const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 30_000;
/** Longer than the API server keeps an idle connection, so that it is always the one to close it. */
const KEEP_ALIVE_MS = 120_000;

export interface Route<T> {
  /** Its webhooks call this, followed by a secret. */
  path: string;
  /** Throws an error with status 400 if the body is not a review. */
  read(body: unknown): AdmissionRequest<T>;
  handle(call: Call<T>): AdmissionResponse | Promise<AdmissionResponse>;
  /** An error in this route admits the request, as its webhook would if the server were down. */
  failsOpen?: boolean;
}

export interface AppOptions {
  routes: Route<unknown>[];
  /** Whether the API server has been told to call this path. */
  isRegistered(path: string): Promise<boolean>;
  log: Logger;
  metrics: Metrics;
  https?: ServerOptions;
}

export function buildApp({ routes, isRegistered, log, metrics, https }: AppOptions): FastifyInstance {
  const app = Fastify({
    https: https ?? null,
    bodyLimit: BODY_LIMIT,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: MAX_TIMEOUT_MS,
    return503OnClosing: false,
    // A CRD may have properties with these names, and nothing here merges a review into another object.
    onProtoPoisoning: 'ignore',
    onConstructorPoisoning: 'ignore',
  }) as unknown as FastifyInstance;

  const arrivals = new WeakMap<FastifyRequest, number>();
  // This comes before the body is read.
  app.addHook('onRequest', async (request) => {
    arrivals.set(request, Date.now());
    if (request.is404 || !(await isRegistered(request.url.replace(/\?.*/, '')))) {
      throw Object.assign(new Error('no webhook has this path'), { statusCode: 404 });
    }
  });
  gateLargeBodies(app, BODY_LIMIT);

  for (const route of routes) {
    app.post<{ Querystring: { timeout?: unknown } }>(`${route.path}/:secret?`, async (http) => {
      const arrived = arrivals.get(http) ?? Date.now();
      const request = route.read(http.body);
      const bytes = Number(http.headers['content-length']) || 2 ** 20;
      const response = await answer(route, { request, bytes, deadline: arrived + budget(http.query.timeout) }, log);
      const seconds = (Date.now() - arrived) / 1000;
      setImmediate(() => metrics.reviewed(route.path, seconds));
      return {
        apiVersion: 'admission.k8s.io/v1',
        kind: 'AdmissionReview',
        response: { uid: request.uid, ...response },
      };
    });
  }

  app.setErrorHandler((error: FastifyError, request, reply) => {
    const code = error.statusCode ?? 400;
    metrics.rejected(code);
    log.warn({ code, route: request.routeOptions.url, from: request.ip, problem: error.message }, 'request rejected');
    return reply.code(code).send({ message: error.message });
  });
  return app;
}

async function answer<T>(route: Route<T>, call: Omit<Call<T>, 'signal'>, log: Logger): Promise<AdmissionResponse> {
  const late = new AbortController();
  const timer = setTimeout(
    () => late.abort(new Error('the API server did not answer in time')),
    call.deadline - Date.now(),
  );
  try {
    return await route.handle({ ...call, signal: late.signal });
  } catch (error) {
    log.error({ err: error, route: route.path }, 'internal error');
    const message = withoutRecreateTrigger(
      `crd-keeper had an internal error: ${clip(oneLine(messageOf(error)), 300)} [check-incomplete]`,
    );
    return route.failsOpen
      ? { ...ADMIT, warnings: [message] }
      : deny(message, [{ reason: 'check-incomplete', message }]);
  } finally {
    clearTimeout(timer);
  }
}

/** The API server's clock started before ours, and it rounds `?timeout=` up to whole seconds. */
function budget(timeout: unknown): number {
  const asked = typeof timeout === 'string' && timeout.endsWith('s') ? 1000 * Number(timeout.slice(0, -1)) : 0;
  const total = asked > 0 ? Math.min(asked, MAX_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS;
  return total - Math.min(1500, total / 4);
}
