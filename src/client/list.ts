import type { IncomingMessage } from 'node:http';
import type { KubeObject } from '../kube/types.ts';
import type { ObjectCount } from '../verdict/source.ts';
import type { Api, ApiRequest } from './api.ts';
import { ApiError, hasCode, isConversionFailure } from './errors.ts';
import { type ByteBudget, listParts } from './list-parts.ts';
import { PageSize } from './page-size.ts';
import type { ApiPath } from './paths.ts';
import { pause } from './poll.ts';

export const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** The pauses before a failed page is asked for again. Together they outlast the restart of an API server. */
const RETRY_PAUSES_MS = [100, 400, 1500, 4000, 9000];
/** Nothing is lost yet when the first page fails, and somebody may be waiting to hear why. */
const FIRST_PAGE_RETRIES = 2;

export interface List<T> {
  /** Null in an empty metadata list. */
  items: T[] | null;
  metadata: { resourceVersion?: string; continue?: string; remainingItemCount?: number };
}

export interface ListOptions<T> {
  metadataOnly?: boolean;
  query?: ApiRequest['query'];
  signal?: AbortSignal;
  /** Reject with 410 when the snapshot expires, instead of going on from a newer one. */
  snapshot?: boolean;
  /** Read the collection as it was at this revision. */
  resourceVersion?: string;
  parse?: (text: string) => List<T>;
  budget?: ByteBudget;
  /** The most objects that a page may grow to. */
  largestPage?: number;
  /** Has the API server build each page while the caller works on the one before. */
  oneAhead?: boolean;
  /** A page has failed, and will be asked for again. */
  onRetry?(error: unknown): void;
}

/** A large page comes in several parts, of which only the last is sure to have more than `objects`. */
export interface ListPage<T> {
  objects: T[];
  /** How many objects follow. */
  remaining?: number;
  resourceVersion?: string;
}

/** A fresh, paged read of a collection. It always yields a first page, even an empty one. */
export async function* listPages<T = KubeObject>(
  api: Api,
  path: ApiPath,
  options: ListOptions<T> = {},
): AsyncGenerator<ListPage<T>> {
  const pager = new Pager(api, path, options);
  try {
    while (!pager.done) {
      try {
        yield* pager.nextPage();
      } catch (error) {
        await pager.recoverFrom(error);
      }
    }
  } finally {
    pager.close();
  }
}

/** One fresh metadata list. Its `limit` sets the size of the sample, and the API server counts the rest. */
export async function peek(api: Api, request: ApiRequest): Promise<ObjectCount> {
  const { items, metadata } = await api.json<List<KubeObject>>({ ...request, accept: METADATA_LIST });
  const sample = items ?? [];
  const remaining = metadata.continue ? metadata.remainingItemCount : 0;
  const total = remaining === undefined ? undefined : sample.length + remaining;
  return { total, sample, resourceVersion: metadata.resourceVersion };
}

/** Where a paged read stands. */
class Pager<T> {
  done = false;
  readonly #api: Api;
  readonly #path: ApiPath;
  readonly #options: ListOptions<T>;
  readonly #size: PageSize;
  #token?: string;
  /** Objects after the token that were already yielded, from a page that then broke off. */
  #yielded = 0;
  #failures = 0;
  #response?: Promise<IncomingMessage>;
  /** How long the API server took over the last request. */
  #ms = 0;

  constructor(api: Api, path: ApiPath, options: ListOptions<T>) {
    this.#api = api;
    this.#path = path;
    this.#options = options;
    this.#size = new PageSize(options.largestPage);
  }

  async *nextPage(): AsyncGenerator<ListPage<T>> {
    const { parse = JSON.parse, budget, oneAhead } = this.#options;
    const response = this.#response ?? this.#ask();
    this.#response = undefined;
    const read = { objects: 0, bytes: 0 };
    for await (const { text, last } of listParts(await response, budget)) {
      const { items, metadata }: Partial<List<T>> = parse(text);
      const repeated = Math.max(0, this.#yielded - read.objects);
      read.objects += items?.length ?? 0;
      // They are moved and not copied, so that a reader who is done with them can let them go.
      const objects = items?.splice(repeated) ?? [];
      read.bytes += text.length;
      this.#yielded += objects.length;
      if (!last) {
        yield { objects, resourceVersion: metadata?.resourceVersion };
        continue;
      }
      this.#size.afterPage({ ...read, ms: this.#ms });
      this.#token = metadata?.continue || undefined;
      this.#yielded -= read.objects;
      this.#failures = 0;
      this.done = !this.#token;
      if (oneAhead && !this.done) this.#response = this.#ask();
      const remaining = this.done ? 0 : metadata?.remainingItemCount;
      yield { objects, remaining, resourceVersion: metadata?.resourceVersion };
    }
  }

  /** Resolves when the page can be asked for again, and throws the error if that would not help. */
  async recoverFrom(error: unknown): Promise<void> {
    const { signal, snapshot, resourceVersion, onRetry } = this.#options;
    // An expired token is answered with one that goes on from the same key, in a newer snapshot.
    const newer = hasCode(error, 410) && !snapshot && !resourceVersion ? error.status.metadata?.continue : undefined;
    if (newer && newer !== this.#token && this.#yielded === 0) {
      this.#token = newer;
      return;
    }
    const pauseMs = RETRY_PAUSES_MS[this.#failures];
    if (pauseMs === undefined || signal?.aborted || !this.#isWorthRetrying(error)) throw error;
    this.#failures++;
    this.#size.afterFailure(this.#ms);
    onRetry?.(error);
    await pause(pauseMs, signal);
    if (signal?.aborted) throw error;
  }

  close(): void {
    this.#response?.then((unread) => unread.destroy()).catch(() => {});
  }

  #isWorthRetrying(error: unknown): boolean {
    const isServerFault = error instanceof ApiError && error.code >= 500;
    if (this.#token) return isServerFault || hasCode(error, 429) || !(error instanceof ApiError);
    // Without a token, a second answer would come from another snapshot than the objects that were yielded.
    if (this.#yielded > 0 || this.#failures >= FIRST_PAGE_RETRIES) return false;
    const wasCutOff = (error as NodeJS.ErrnoException).code === 'ECONNRESET';
    return wasCutOff || (isServerFault && !isConversionFailure(error));
  }

  #ask(): Promise<IncomingMessage> {
    const { query, resourceVersion, metadataOnly, signal } = this.#options;
    const exact = resourceVersion ? { resourceVersion, resourceVersionMatch: 'Exact' } : {};
    const from = this.#token ? { continue: this.#token } : exact;
    const start = performance.now();
    const response = this.#api.stream({
      path: this.#path,
      query: { ...query, limit: this.#size.limit, ...from },
      accept: metadataOnly ? METADATA_LIST : undefined,
      signal,
    });
    const stopClock = (): void => {
      this.#ms = performance.now() - start;
    };
    // This also handles the failure of a page that was asked for ahead, and is never awaited.
    response.then(stopClock, stopClock);
    return response;
  }
}
