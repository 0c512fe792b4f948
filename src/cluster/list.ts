import type { KubeObject } from '../kube/types.ts';
import type { ObjectCount, Page } from '../verdict/source.ts';
import type { Api, ApiRequest } from './api.ts';
import { hasCode, ResponseTooLarge } from './errors.ts';
import type { ApiPath } from './paths.ts';

export const METADATA = 'application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1';
export const METADATA_LIST = 'application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1';

/** One object may take megabytes, so pages start small and are then sized by bytes. */
const FIRST_PAGE = 50;
const LARGEST_PAGE = 1000;
const PAGE_BYTES = 2 * 2 ** 20;
const MAX_PAGE_BYTES = 16 * 2 ** 20;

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
}

export interface ListPage<T> extends Omit<Page, 'objects'> {
  objects: T[];
}

/** A fresh, paged read of a collection. It always yields a first page, even an empty one. */
export async function* listPages<T = KubeObject>(
  api: Api,
  path: ApiPath,
  options: ListOptions<T> = {},
): AsyncGenerator<ListPage<T>> {
  const cursor: Cursor = { limit: FIRST_PAGE };
  do {
    const text = await fetchPage(api, path, options, cursor);
    const { items, metadata }: List<T> = (options.parse ?? JSON.parse)(text);
    const objects = items ?? [];
    cursor.token = metadata.continue || undefined;
    if (objects.length > 0) {
      cursor.limit = Math.min(LARGEST_PAGE, Math.ceil((PAGE_BYTES * objects.length) / text.length));
    }
    const remaining = cursor.token ? metadata.remainingItemCount : 0;
    yield { objects, remaining, resourceVersion: metadata.resourceVersion };
  } while (cursor.token);
}

/** One fresh metadata list. Its `limit` sets the size of the sample, and the API server counts the rest. */
export async function peek(api: Api, request: ApiRequest): Promise<ObjectCount> {
  const { items, metadata } = await api.json<List<KubeObject>>({ ...request, accept: METADATA_LIST });
  const sample = items ?? [];
  const remaining = metadata.continue ? metadata.remainingItemCount : 0;
  const total = remaining === undefined ? undefined : sample.length + remaining;
  return { total, sample, resourceVersion: metadata.resourceVersion };
}

interface Cursor {
  limit: number;
  token?: string;
}

async function fetchPage<T>(api: Api, path: ApiPath, options: ListOptions<T>, cursor: Cursor): Promise<string> {
  try {
    return await api.text({
      path,
      query: {
        ...options.query,
        ...(!cursor.token &&
          options.resourceVersion && { resourceVersion: options.resourceVersion, resourceVersionMatch: 'Exact' }),
        limit: cursor.limit,
        continue: cursor.token,
      },
      accept: options.metadataOnly ? METADATA_LIST : undefined,
      maxBytes: MAX_PAGE_BYTES,
      signal: options.signal,
    });
  } catch (error) {
    if (error instanceof ResponseTooLarge && cursor.limit > 1) {
      return fetchPage(api, path, options, { ...cursor, limit: Math.ceil(cursor.limit / 8) });
    }
    // An expired token is answered with one that goes on from the same key, in a newer snapshot.
    const token = hasCode(error, 410) && !options.snapshot ? error.status.metadata?.continue : undefined;
    if (token && token !== cursor.token) return fetchPage(api, path, options, { ...cursor, token });
    throw error;
  }
}
