import type { Api } from '../client/api.ts';
import { listPages, METADATA } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { pause } from '../client/reconcile.ts';
import { type WatchEvent, watch } from '../client/watch.ts';
import type { KubeObject } from '../kube/types.ts';

/** Shorter than the silence after which the client gives a connection up. */
const WATCH_SECONDS = 60;
const RETRY_MS = 1000;

/** The UID of each CRD, by its name. */
export type CrdUids = Map<string, string | undefined>;

export interface NameFollower {
  /** Gets all the CRDs: first, and again whenever one comes or goes. */
  onNames(uids: CrdUids): void;
  onError(error: unknown): void;
  signal: AbortSignal;
}

export async function listCrdNames(api: Api, signal?: AbortSignal): Promise<string[]> {
  const names: string[] = [];
  for await (const { objects } of listPages(api, CRDS, { metadataOnly: true, signal })) {
    names.push(...objects.map(({ metadata }) => metadata.name));
  }
  return names;
}

/** Follows the names of the cluster's CRDs until the signal aborts. Never rejects. */
export async function followCrdNames(api: Api, follower: NameFollower): Promise<void> {
  while (!follower.signal.aborted) {
    try {
      await listAndWatch(api, follower);
    } catch (error) {
      if (!follower.signal.aborted) follower.onError(error);
      await pause(RETRY_MS, follower.signal);
    }
  }
}

/** Listing CRDs is heavy work for the API server, so each watch goes on from where the last one ended. */
async function listAndWatch(api: Api, { onNames, signal }: NameFollower): Promise<void> {
  const uids: CrdUids = new Map();
  let resourceVersion: string | undefined;
  for await (const page of listPages(api, CRDS, { metadataOnly: true, snapshot: true, signal })) {
    for (const { metadata } of page.objects) uids.set(metadata.name, metadata.uid);
    resourceVersion = page.resourceVersion;
  }
  onNames(uids);
  while (!signal.aborted) {
    const notTooOften = pause(RETRY_MS, signal);
    const query = { resourceVersion, timeoutSeconds: WATCH_SECONDS, allowWatchBookmarks: true };
    for await (const event of watch(api, { path: CRDS, query, accept: METADATA, signal })) {
      resourceVersion = event.object.metadata.resourceVersion;
      if (applyEvent(uids, event)) onNames(uids);
    }
    await notTooOften;
  }
}

/** Returns whether the names changed. */
function applyEvent(uids: CrdUids, { type, object }: WatchEvent<KubeObject>): boolean {
  if (type === 'DELETED') return uids.delete(object.metadata.name);
  if (type === 'ADDED') uids.set(object.metadata.name, object.metadata.uid);
  return type === 'ADDED';
}
