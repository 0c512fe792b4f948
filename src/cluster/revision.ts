import { once } from 'node:events';
import type { Api, ApiRequest } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { type List, METADATA_LIST } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { pause } from '../client/poll.ts';

const GATHER_MS = 50;

/**
 * The cluster's present revision, from a list of CRDs that matches none. CRDs share one etcd with their objects, and
 * unlike a list of those, this one costs next to nothing and needs no conversion webhook or served version.
 */
export async function currentRevision(api: Api, signal?: AbortSignal): Promise<string> {
  const { metadata } = await listNothing(api, {}, signal);
  if (!metadata.resourceVersion) throw new Error('the API server gave no resourceVersion');
  return metadata.resourceVersion;
}

/** The same for many callers at once. Those who ask within a moment share one request, which is sent after they asked. */
export function sharedRevision(api: Api): (signal: AbortSignal) => Promise<string> {
  let next: Promise<string> | undefined;
  return (signal) => {
    next ??= pause(GATHER_MS).then(() => {
      next = undefined;
      return currentRevision(api);
    });
    return Promise.race([next, once(signal, 'abort').then(() => Promise.reject(signal.reason))]);
  };
}

/** The first revision from `from` on that etcd has not compacted. No API tells, so it is found by bisection. */
export async function oldestRevision(api: Api, from: bigint): Promise<bigint> {
  if (await isReadable(api, from)) return from;
  let [compacted, readable] = [from, BigInt(await currentRevision(api))];
  while (readable - compacted > 1n) {
    const middle = (compacted + readable) / 2n;
    if (await isReadable(api, middle)) readable = middle;
    else compacted = middle;
  }
  return readable;
}

async function isReadable(api: Api, revision: bigint): Promise<boolean> {
  try {
    await listNothing(api, { resourceVersion: String(revision), resourceVersionMatch: 'Exact' });
    return true;
  } catch (error) {
    if (!hasCode(error, 410)) throw error;
    return false;
  }
}

function listNothing(api: Api, query: ApiRequest['query'], signal?: AbortSignal): Promise<List<never>> {
  return api.json({
    path: CRDS,
    query: { ...query, fieldSelector: 'metadata.name=none' },
    accept: METADATA_LIST,
    signal,
  });
}
