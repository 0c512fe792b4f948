import type { KubeObject } from '../kube/types.ts';
import { linesOf } from '../util/lines.ts';
import type { Api, ApiRequest } from './api.ts';
import { ApiError, type Status } from './errors.ts';
import { pause } from './poll.ts';

/** Each request is short, so one that dies without a sound hides a change only for this long and the grace. */
const WATCH_SECONDS = 20;
const GRACE_MS = 5000;
/** Requests start at least this far apart. */
export const REWATCH_MS = 1000;

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface WatchOptions {
  onOpen?(): void;
  onClose?(): void;
  /** Hears of an event before it is whole. */
  onChunk?(chunk: Buffer): void;
  parse?<T>(text: string): T;
}

export interface ResumeOptions extends WatchOptions {
  /** The watch delivers what was written after this revision. */
  resourceVersion?: string;
  /** Whether to go on after this failure. By default the watch rejects with it. */
  resumesAfter?(error: unknown): boolean;
}

/** One watch request. It ends when the server closes it, and rejects on an ERROR event. */
export async function* watch<T = KubeObject>(
  api: Api,
  request: ApiRequest,
  { onOpen, onClose, onChunk, parse = JSON.parse }: WatchOptions = {},
): AsyncGenerator<WatchEvent<T>> {
  const response = await api.stream({ ...request, query: { ...request.query, watch: true } });
  onOpen?.();
  let isEnding = false;
  try {
    for await (const lines of linesOf(response.iterator({ destroyOnReturn: false }), onChunk)) {
      for (const line of lines) {
        const event: WatchEvent<T> | { type: 'ERROR'; object: Status } = parse(line);
        if (event.type === 'ERROR') {
          isEnding = true;
          throw new ApiError(event.object.code ?? 500, event.object);
        }
        yield event;
      }
    }
  } finally {
    // The API server ends the response after an ERROR, so its connection can serve the next request.
    if (isEnding) response.resume();
    else response.destroy();
    onClose?.();
  }
}

/**
 * Every event since a revision, bookmarks included, until the request's signal aborts. Each request goes on where the
 * last one ended. It cannot resume after a 410: the API server has forgotten that revision, and the caller must list.
 */
export async function* resumingWatch<T = KubeObject>(
  api: Api,
  request: ApiRequest,
  options: ResumeOptions,
): AsyncGenerator<WatchEvent<T>> {
  let { resourceVersion } = options;
  while (!request.signal?.aborted) {
    const startedAt = Date.now();
    // Not AbortSignal.any, which on Node 20 leaks a little for each request for as long as the caller's signal lives.
    const round = new AbortController();
    const stop = (): void => round.abort(new Error('the API server stopped answering'));
    const timer = setTimeout(stop, WATCH_SECONDS * 1000 + GRACE_MS);
    request.signal?.addEventListener('abort', stop);
    try {
      const query = { ...request.query, resourceVersion, allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
      for await (const event of watch<T>(api, { ...request, query, signal: round.signal }, options)) {
        yield event;
        resourceVersion = (event.object as KubeObject).metadata.resourceVersion;
      }
    } catch (error) {
      if (!request.signal?.aborted && !options.resumesAfter?.(error)) throw error;
    } finally {
      clearTimeout(timer);
      request.signal?.removeEventListener('abort', stop);
    }
    await pause(startedAt + REWATCH_MS - Date.now(), request.signal);
  }
}
