import http from 'node:http';
import https from 'node:https';
import { urlToHttpOptions } from 'node:url';
import { messageOf } from '../util/errors.ts';
import { type Credentials, loadCredentials } from './credentials.ts';
import { ApiError } from './errors.ts';
import type { ClusterOptions } from './kubeconfig.ts';
import type { ApiPath } from './paths.ts';
import { pause } from './poll.ts';
import { redirectTarget } from './redirect.ts';

export const MERGE_PATCH = 'application/merge-patch+json';
export const JSON_PATCH = 'application/json-patch+json';
export const APPLY_PATCH = 'application/apply-patch+yaml';

/** The same as client-go's. */
const MAX_RETRIES = 10;
/** The API server ends any request but a watch after 60 s, so a longer silence is a dead connection. */
const SILENCE_MS = 90_000;
const CONNECT_MS = 10_000;

export interface ApiRequest {
  path: ApiPath;
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  query?: Record<string, string | number | boolean | undefined>;
  /** A string is sent as it is, and anything else as JSON. */
  body?: unknown;
  contentType?: string;
  accept?: string;
  signal?: AbortSignal;
  /** How often to try again when the API server asks for that. */
  retries?: number;
}

/** A thin client; docs/architecture.md says why the generated one is not used. Failures reject. */
export interface Api {
  readonly server: string;
  /** The name of the kubeconfig's context. A pod's own account has none. */
  readonly context?: string;
  /** The namespace of the kubeconfig's context, or of the pod. */
  readonly namespace?: string;
  json<T>(request: ApiRequest): Promise<T>;
  text(request: ApiRequest): Promise<string>;
  stream(request: ApiRequest): Promise<http.IncomingMessage>;
}

export function connect(options: ClusterOptions): Api {
  const credentials = loadCredentials(options);
  const stream = (request: ApiRequest): Promise<http.IncomingMessage> => open(credentials, request);
  const text = async (request: ApiRequest): Promise<string> => read(await stream(request));
  return {
    server: credentials.server,
    context: credentials.context,
    namespace: credentials.namespace,
    stream,
    text,
    json: async (request) => JSON.parse(await text(request)),
  };
}

async function open(credentials: Credentials, request: ApiRequest): Promise<http.IncomingMessage> {
  for (let attempt = 0; ; attempt++) {
    const target = await credentials.current();
    const response = await sendAndFollow(credentials, target, request);
    const code = response.statusCode ?? 0;
    if (code < 300) return response;
    const error = ApiError.fromBody(code, await read(response));
    if (code === 401 && attempt === 0) credentials.discard(target);
    else if (!(await waitForRetry(response, request, attempt))) throw error;
  }
}

/** A throttling API server answers 429, and one that is stopping answers 503 with `Retry-After`. False means no retry. */
async function waitForRetry(response: http.IncomingMessage, request: ApiRequest, attempt: number): Promise<boolean> {
  const { statusCode = 0, headers } = response;
  const isAskedFor = statusCode === 429 || (statusCode >= 500 && headers['retry-after'] !== undefined);
  if (!isAskedFor || attempt >= (request.retries ?? MAX_RETRIES)) return false;
  await pause(1000 * (Number(headers['retry-after']) || 1), request.signal);
  return !request.signal?.aborted;
}

async function sendAndFollow(
  { url, server, hasOwnCa }: Credentials,
  options: https.RequestOptions,
  request: ApiRequest,
): Promise<http.IncomingMessage> {
  let from = url;
  // Not through URL, which would resolve a name such as `..` in the path.
  let path = `${from.pathname.replace(/\/$/, '')}${request.path}?${queryString(request)}`;
  for (let earlier = 0; ; earlier++) {
    const { protocol, hostname, port, auth = options.auth } = urlToHttpOptions(from);
    const response = await send(server, { ...options, protocol, hostname, port, auth, path }, request);
    if ((response.statusCode ?? 0) < 300) return response;
    const to = redirectTarget(response, { from, method: request.method ?? 'GET', earlier, hasOwnCa });
    if (!to) return response;
    response.resume();
    [from, path] = [to, to.pathname + to.search];
  }
}

function send(server: string, target: https.RequestOptions, request: ApiRequest): Promise<http.IncomingMessage> {
  const { method = 'GET', body, signal } = request;
  // Given a string, Node would encode the headers as UTF-8 too, and as Latin-1 in a request that has no body.
  const payload = body === undefined ? undefined : Buffer.from(typeof body === 'string' ? body : JSON.stringify(body));
  const headers = {
    ...target.headers,
    'user-agent': 'crd-keeper',
    accept: request.accept ?? 'application/json',
    // Node gives the body of a DELETE no length by itself, and the API server would not read it.
    ...(payload && { 'content-type': request.contentType ?? 'application/json', 'content-length': payload.length }),
  };
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    let answer: http.IncomingMessage | undefined;
    const transport = target.protocol === 'http:' ? http : https;
    const outgoing = transport.request({ ...target, method, headers, timeout: CONNECT_MS }, (response) => {
      answer = response;
      resolve(response);
    });
    // Node's own `signal` option watches every event of the stream, which shows in a delete verdict.
    const abort = (): void => {
      // After the last byte the connection is on its way back to the agent, where an error would go uncaught.
      if (!answer?.complete) outgoing.destroy(signal?.reason);
    };
    signal?.addEventListener('abort', abort);
    outgoing.on('close', () => {
      signal?.removeEventListener('abort', abort);
      // Node 24 keeps the first request of a connection for as long as that is open. The listeners would keep its body
      // and its signal, and an aborted signal's reason keeps whatever was on the stack, such as a whole scan.
      outgoing.removeAllListeners().on('error', ignore);
    });
    // Takes over from CONNECT_MS once the socket is connected.
    outgoing.setTimeout(SILENCE_MS, () => outgoing.destroy(new Error('timed out')));
    outgoing.on('error', (error: NodeJS.ErrnoException) => {
      if (answer) return;
      if (signal?.aborted) reject(signal.reason);
      // The server may close a kept connection just as it is reused.
      else if (outgoing.reusedSocket && method === 'GET' && error.code === 'ECONNRESET') {
        resolve(send(server, target, request));
      } else {
        const message = `cannot reach the API server at ${server}: ${messageOf(error) || error.code}`;
        reject(Object.assign(new Error(message), { code: error.code }));
      }
    });
    outgoing.end(payload);
  });
}

/** Not a closure in `send`, which would keep the request. */
function ignore(): void {}

function queryString({ query = {} }: ApiRequest): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([key, value]): [string, string] => [key, String(value)])).toString();
}

async function read(response: http.IncomingMessage): Promise<string> {
  return Buffer.concat(await response.toArray()).toString();
}
