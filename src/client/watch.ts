import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../kube/types.ts';
import type { Api, ApiRequest } from './api.ts';
import { ApiError, type Status } from './errors.ts';
import type { List } from './list.ts';
import type { ApiPath } from './paths.ts';

export interface WatchEvent<T> {
  type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  object: T;
}

export interface WatchOptions {
  onOpen?(): void;
  parse?<T>(text: string): T;
}

/** One watch request. It ends when the server closes it, and rejects on an ERROR event. */
export async function* watch<T = KubeObject>(
  api: Api,
  request: ApiRequest,
  { onOpen, parse = JSON.parse }: WatchOptions = {},
): AsyncGenerator<WatchEvent<T>> {
  const response = await api.stream({ ...request, query: { ...request.query, watch: true } });
  onOpen?.();
  try {
    for await (const line of createInterface({ input: response })) {
      const event: WatchEvent<T> | { type: 'ERROR'; object: Status } = parse(line);
      if (event.type === 'ERROR') throw new ApiError(event.object.code ?? 500, event.object);
      yield event;
    }
  } finally {
    response.destroy();
  }
}

/** Each watch is short and followed by a fresh read, so a silently dead one hides a change only for this long. */
const RESYNC_SECONDS = 20;
const RETRY_MS = 1000;

export interface Follower<T> {
  /** Gets the object, or undefined if there is none: first, after each change, and again after each resync. */
  onValue(object: T | undefined): void;
  onError(error: unknown): void;
  signal: AbortSignal;
}

/** Follows one named object until the signal aborts. RBAC that is limited to that name is enough. Never rejects. */
export async function followObject<T>(
  api: Api,
  collection: ApiPath,
  name: string,
  follower: Follower<T>,
): Promise<void> {
  while (!follower.signal.aborted) {
    const pause = sleep(RETRY_MS, undefined, { signal: follower.signal }).catch(() => {});
    try {
      await listAndWatch(api, collection, name, follower);
    } catch (error) {
      if (!follower.signal.aborted) follower.onError(error);
    }
    await pause;
  }
}

async function listAndWatch<T>(api: Api, path: ApiPath, name: string, follower: Follower<T>): Promise<void> {
  const round = new AbortController();
  const stop = (): void => round.abort(new Error('the API server stopped answering'));
  const timer = setTimeout(stop, (RESYNC_SECONDS + 5) * 1000);
  follower.signal.addEventListener('abort', stop);
  try {
    const { signal } = round;
    const fieldSelector = `metadata.name=${name}`;
    const { items, metadata } = await api.json<List<T>>({ path, query: { fieldSelector }, signal });
    follower.onValue(items?.[0]);
    const query = { fieldSelector, resourceVersion: metadata.resourceVersion, timeoutSeconds: RESYNC_SECONDS };
    for await (const { type, object } of watch<T>(api, { path, query, signal })) {
      follower.onValue(type === 'DELETED' ? undefined : object);
    }
  } finally {
    clearTimeout(timer);
    follower.signal.removeEventListener('abort', stop);
  }
}
