import { LRUCache } from 'lru-cache';
import type { Api } from '../client/api.ts';
import { hasCode, ifFound } from '../client/errors.ts';
import { METADATA } from '../client/list.ts';
import { crdPath } from '../client/paths.ts';
import type { CrdUids } from '../cluster/crd-names.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';

export class NoSuchCrd extends Error {}

/** Rejects unless the CRD, with this very UID, is in the cluster or was a moment ago. */
export type VerifyCrd = (crd: Crd, signal?: AbortSignal) => Promise<void>;

/** The cluster's CRDs, for as long as a watch follows them. */
export interface WatchedCrds {
  uids?: CrdUids;
}

/** Anything on the pod network can post a review, so its word that a resource is a CRD is not taken. */
export function crdVerifier(api: Api, watched: WatchedCrds): VerifyCrd {
  // With any other resolution, each look-up sets a timer.
  const uids = new LRUCache<string, string>({ max: 2000, ttl: 60_000, ttlResolution: 0 });
  return async (crd, signal) => {
    const { name, uid } = crd.metadata;
    const isIn = (known?: Pick<CrdUids, 'get'>): boolean =>
      uid !== undefined && name === resourceOf(crd) && known?.get(name) === uid;
    if (isIn(uids)) return;
    if (!isIn(watched.uids)) await liveMetadata(api, crd, signal);
    uids.set(name, uid);
  };
}

/** What the cluster itself says of a CRD that a review describes. */
export async function liveMetadata(api: Api, crd: Crd, signal?: AbortSignal): Promise<ObjectMeta> {
  const { name, uid } = crd.metadata;
  const request = { path: crdPath(resourceOf(crd)), accept: METADATA, signal };
  const live = await ifFound(api.json<KubeObject>(request)).catch((error: unknown) => {
    throw hasCode(error, 403) ? new Error(`the permission to get CRDs is missing (${messageOf(error)})`) : error;
  });
  if (live?.metadata.name !== name || live.metadata.uid !== uid) throw new NoSuchCrd('this cluster has no such CRD');
  return live.metadata;
}

function resourceOf({ spec }: Crd): string {
  return `${spec.names.plural}.${spec.group}`;
}
