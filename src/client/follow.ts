import { isDeepStrictEqual } from 'node:util';
import { objectName } from '../kube/crd.ts';
import type { KubeObject } from '../kube/types.ts';
import type { Api, ApiRequest } from './api.ts';
import { listPages, METADATA } from './list.ts';
import type { ApiPath } from './paths.ts';
import { pause } from './poll.ts';
import { REWATCH_MS, resumingWatch } from './watch.ts';

/** A list that takes longer is on a connection that has died. */
const LIST_MS = 60_000;

export interface Follower<T> {
  /** Gets the value first, after each change, and again after each failure. */
  onValue(value: T): void;
  onError(error: unknown): void;
  signal: AbortSignal;
}

export interface FollowedCollection<T> {
  path: ApiPath;
  query?: ApiRequest['query'];
  metadataOnly?: boolean;
  /** What to keep of each object. A write that leaves this as it was is not reported. */
  select(object: KubeObject): T;
}

/** Keeps a copy of a collection, by `namespace/name`, until the signal aborts. Never rejects. */
export async function followCollection<T>(
  api: Api,
  collection: FollowedCollection<T>,
  follower: Follower<Map<string, T>>,
): Promise<void> {
  while (!follower.signal.aborted) {
    try {
      await listAndWatch(api, collection, follower);
    } catch (error) {
      if (!follower.signal.aborted) follower.onError(error);
      await pause(REWATCH_MS, follower.signal);
    }
  }
}

/** The same for one named object, which is undefined while there is none. RBAC that is limited to its name is enough. */
export function followObject<T>(
  api: Api,
  path: ApiPath,
  name: string,
  follower: Follower<T | undefined>,
): Promise<void> {
  const collection = {
    path,
    query: { fieldSelector: `metadata.name=${name}` },
    select: (object: unknown) => object as T,
  };
  return followCollection(api, collection, { ...follower, onValue: ([first]) => follower.onValue(first?.[1]) });
}

async function listAndWatch<T>(
  api: Api,
  { path, query, metadataOnly, select }: FollowedCollection<T>,
  { onValue, signal }: Follower<Map<string, T>>,
): Promise<void> {
  const values = new Map<string, T>();
  let resourceVersion: string | undefined;
  const listing = AbortSignal.any([signal, AbortSignal.timeout(LIST_MS)]);
  for await (const page of listPages<KubeObject>(api, path, { query, metadataOnly, snapshot: true, signal: listing })) {
    for (const object of page.objects) values.set(objectName(object.metadata), select(object));
    resourceVersion = page.resourceVersion;
  }
  onValue(values);

  const request = { path, query, accept: metadataOnly ? METADATA : undefined, signal };
  for await (const { type, object } of resumingWatch(api, request, { resourceVersion })) {
    if (type === 'BOOKMARK') continue;
    const name = objectName(object.metadata);
    if (type === 'DELETED') values.delete(name);
    else if (type === 'MODIFIED' && isDeepStrictEqual(values.get(name), select(object))) continue;
    else values.set(name, select(object));
    onValue(values);
  }
}
