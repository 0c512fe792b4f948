import type { ServerOptions } from 'node:https';
import Fastify, { type FastifyError, type FastifyInstance, type FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { clip, oneLine, withoutRecreateTrigger } from '../kube/text.ts';
import { messageOf } from '../util/errors.ts';
import { BODY_LIMIT, boundBodies, type OversizedBody, type ParsedBody, TOO_MANY_VALUES } from './bodies.ts';
import type { Call } from './call.ts';
import type { Metrics } from './metrics.ts';
import { ADMIT, type AdmissionResponse, deny } from './response.ts';
import type { AdmissionRequest } from './review.ts';

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_TIMEOUT_MS = 30_000;
/** The API server closes an idle connection after 90 s. If we closed it first, a call on its way there would fail. */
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

interface Review {
  Querystring: { timeout?: unknown };
  Body: ParsedBody | OversizedBody | undefined;
}

export function buildApp({ routes, isRegistered, log, metrics, https }: AppOptions): FastifyInstance {
  const app = Fastify({
    https: https ?? null,
    bodyLimit: BODY_LIMIT,
    keepAliveTimeout: KEEP_ALIVE_MS,
    requestTimeout: KEEP_ALIVE_MS,
    return503OnClosing: false,
  }) as unknown as FastifyInstance;
  // A burst leaves the API server with connections that it has never used. Node holds those to the limits of a request.
  app.server.headersTimeout = KEEP_ALIVE_MS;

  const arrivals = new WeakMap<FastifyRequest, number>();
  // This comes before the body is read.
  app.addHook('onRequest', async (request) => {
    arrivals.set(request, Date.now());
    if (request.is404 || !(await isRegistered(request.url.replace(/\?.*/, '')))) {
      throw Object.assign(new Error('no webhook has this path'), { statusCode: 404 });
    }
  });
  boundBodies(app);

  for (const route of routes) {
    app.post<Review>(`${route.path}/:secret?`, async (http) => {
      const arrived = arrivals.get(http) ?? Date.now();
      const { body } = http;
      if (!body) throw new Error('the request has no body');
      const response =
        'json' in body
          ? await respond(route, body, arrived + budget(http.query.timeout), log)
          : { uid: body.uid, ...unchecked(route, TOO_MANY_VALUES) };
      const seconds = (Date.now() - arrived) / 1000;
      setImmediate(() => metrics.reviewed(route.path, seconds));
      return { apiVersion: 'admission.k8s.io/v1', kind: 'AdmissionReview', response };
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

async function respond<T>(
  route: Route<T>,
  { json, bytes, release }: ParsedBody,
  deadline: number,
  log: Logger,
): Promise<AdmissionResponse & { uid: string }> {
  try {
    const request = route.read(json);
    // A delete drops the CRD's schemas at once, and must not hold up other reviews while it waits for its count.
    if (request.operation === 'DELETE') release();
    return { uid: request.uid, ...(await answer(route, { request, bytes, deadline }, log)) };
  } finally {
    // The review stays in memory until its answer has been sent and its decision recorded.
    setImmediate(release);
  }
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
    return unchecked(route, `crd-keeper had an internal error: ${clip(oneLine(messageOf(error)), 300)}`);
  } finally {
    clearTimeout(timer);
  }
}

function unchecked({ failsOpen }: Route<unknown>, cause: string): AdmissionResponse {
  const message = withoutRecreateTrigger(`${cause} [check-incomplete]`);
  return failsOpen ? { ...ADMIT, warnings: [message] } : deny(message, [{ reason: 'check-incomplete', message }]);
}

/** The API server's clock started before ours, and it rounds `?timeout=` up to whole seconds. */
function budget(timeout: unknown): number {
  const asked = typeof timeout === 'string' && timeout.endsWith('s') ? 1000 * Number(timeout.slice(0, -1)) : 0;
  const total = asked > 0 ? Math.min(asked, MAX_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS;
  return total - Math.min(1500, total / 4);
}
