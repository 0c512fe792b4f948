import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { METADATA, METADATA_LIST, peek } from '../client/list.ts';
import { type ApiPath, collectionPath } from '../client/paths.ts';
import { poll } from '../client/poll.ts';
import { resumingWatch, type WatchEvent, type WatchOptions, watch } from '../client/watch.ts';
import type { Crd, KubeObject } from '../kube/types.ts';

/** The API server sends a bookmark about two seconds before it ends a watch, but none on a shorter one. */
const PROBE_SECONDS = 3;
/** How long a watch is listened to when no bookmark can be expected to settle the matter. */
const QUIET_MS = 1000;
/** A cache that etcd keeps informed answers well within this. */
const CONTROL_MS = 500;
/** The share of its time for which a proof waits for the watch cache. */
const CACHE_SHARE = 0.6;
const POLL_MS = 10;

export interface NamedObject {
  /** Of its collection. */
  path: ApiPath;
  name: string;
}

export interface FeedOptions extends Pick<WatchOptions, 'parse'> {
  crd: Crd;
  version: string;
  metadataOnly: boolean;
  /** The list to go on from, and how many objects it holds. */
  resourceVersion: string;
  population?: number;
  /** An object that is rarely written. If its watch cache is up to date while this collection's is not, ours lags. */
  control?: NamedObject;
  onWrite(object: KubeObject, deleted: boolean): Promise<void>;
  /** Writes may have been missed, and no more will be delivered. */
  onLost(error: unknown): void;
  signal: AbortSignal;
}

/**
 * Whether every write up to some moment has been delivered. `unproven` means that a new watch stayed silent and the
 * object counts agree, which is also how a watch cache looks while a slow conversion holds up an update.
 */
export type WatchProof = 'proven' | 'unproven' | 'behind';

export interface TimeLimit {
  /** Milliseconds since the epoch. */
  deadline: number;
  /** Aborts at the deadline, or sooner. */
  signal: AbortSignal;
}

/** Delivers every write to a collection since a list, and can tell when none is outstanding. */
export class WriteFeed {
  /** The failure that ended the last proof, if one did. */
  error?: unknown;
  readonly #api: Api;
  readonly #options: FeedOptions;
  readonly #lost = new AbortController();
  /** Every write up to this revision has been delivered. */
  #position: bigint;
  #population?: number;

  constructor(api: Api, options: FeedOptions) {
    this.#api = api;
    this.#options = options;
    this.#position = BigInt(options.resourceVersion);
    this.#population = options.population;
    void this.#follow();
  }

  /**
   * Waits for the writes made before this call. The proof is an event or a bookmark at etcd's present revision.
   * Writes to any other resource move that revision too, and only a recent etcd tells the watch cache of those.
   */
  async prove({ deadline, signal: caller }: TimeLimit): Promise<WatchProof> {
    const signal = AbortSignal.any([caller, this.#lost.signal]);
    const shareOfTheRest = (share: number): number => Math.max(0, Math.round((deadline - Date.now()) * share));
    const { crd, version, control } = this.#options;
    const path = collectionPath(crd, version);
    this.error = undefined;
    try {
      const fresh = await peek(this.#api, { path, query: { limit: 1 }, signal });
      const revision = BigInt(fresh.resourceVersion ?? Number.NaN);
      if (this.#position >= revision) return 'proven';
      const isCacheCurrent = await this.#cacheReaches(
        absentObject(crd, version),
        revision,
        shareOfTheRest(CACHE_SHARE),
      );
      if (this.#position >= revision) return 'proven';
      const quietMs = Math.min(isCacheCurrent ? PROBE_SECONDS * 1000 : QUIET_MS, shareOfTheRest(0.7));
      const [{ lastWrite, reached }, isCacheLagging] = await Promise.all([
        this.#probe(revision, quietMs, signal),
        !isCacheCurrent && control && this.#cacheReaches(control, revision, Math.min(CONTROL_MS, quietMs)),
      ]);
      await this.#reach(lastWrite, signal);
      if (reached >= revision || this.#position >= revision) return 'proven';
      return isCacheLagging || this.#isMiscounted(fresh.total) ? 'behind' : 'unproven';
    } catch (error) {
      if (!signal.aborted) this.error = error;
      if (isFinal(error)) this.#lose(error);
      return 'behind';
    }
  }

  /** For a caller that can do without proof. */
  async catchUp(quietMs: number, signal: AbortSignal): Promise<boolean> {
    while (!signal.aborted && !this.#lost.signal.aborted) {
      if ((await this.prove({ deadline: Date.now() + 4 * quietMs, signal })) !== 'behind') return true;
      if (this.error) break;
    }
    return false;
  }

  async #reach(revision: bigint, signal: AbortSignal): Promise<void> {
    for await (const _ of poll({ everyMs: POLL_MS, signal })) if (this.#position >= revision) return;
  }

  #isMiscounted(total?: number): boolean {
    return total !== undefined && this.#population !== undefined && total !== this.#population;
  }

  /** Such a list has the API server ask etcd for progress. It waits up to three seconds, and then fails with 504. */
  async #cacheReaches({ path, name }: NamedObject, revision: bigint, patienceMs: number): Promise<boolean> {
    const query = {
      resourceVersion: String(revision),
      resourceVersionMatch: 'NotOlderThan',
      fieldSelector: `metadata.name=${name}`,
    };
    const signal = AbortSignal.timeout(patienceMs);
    for (;;) {
      try {
        await this.#api.text({ path, query, accept: METADATA_LIST, retries: 0, signal });
        return true;
      } catch (error) {
        if (!hasCode(error, 504)) return false;
      }
    }
  }

  /** Listens on a watch of its own, since the standing one could have died without a sound. */
  async #probe(enough: bigint, quietMs: number, signal: AbortSignal): Promise<{ lastWrite: bigint; reached: bigint }> {
    const heard = { lastWrite: this.#position, reached: this.#position };
    const quiet = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const listen = (): void => {
      clearTimeout(timer);
      const { reached } = heard;
      // One more turn, so that a busy thread does not take unread events for silence.
      timer = setTimeout(() => setImmediate(() => reached === heard.reached && quiet.abort()), quietMs);
    };
    try {
      const { crd, version } = this.#options;
      const query = {
        resourceVersion: String(this.#position),
        allowWatchBookmarks: true,
        timeoutSeconds: PROBE_SECONDS,
      };
      const either = AbortSignal.any([signal, quiet.signal]);
      const request = { path: collectionPath(crd, version), query, accept: METADATA, signal: either };
      for await (const event of watch(this.#api, request, { onOpen: listen })) {
        if (revisionOf(event) > heard.reached) heard.reached = revisionOf(event);
        if (event.type !== 'BOOKMARK') heard.lastWrite = heard.reached;
        if (heard.reached >= enough) break;
        listen();
      }
    } catch (error) {
      if (!quiet.signal.aborted) throw error;
    } finally {
      clearTimeout(timer);
    }
    return heard;
  }

  async #follow(): Promise<void> {
    const { crd, version, metadataOnly, resourceVersion, parse } = this.#options;
    const signal = AbortSignal.any([this.#options.signal, this.#lost.signal]);
    const request = { path: collectionPath(crd, version), accept: metadataOnly ? METADATA : undefined, signal };
    const resumesAfter = (error: unknown): boolean => !isFinal(error);
    try {
      for await (const event of resumingWatch(this.#api, request, { resourceVersion, parse, resumesAfter })) {
        await this.#take(event);
      }
    } catch (error) {
      this.#lose(error);
    }
  }

  async #take(event: WatchEvent<KubeObject>): Promise<void> {
    const { type, object } = event;
    if (type !== 'BOOKMARK') await this.#options.onWrite(object, type === 'DELETED');
    if (this.#population !== undefined) this.#population += Number(type === 'ADDED') - Number(type === 'DELETED');
    if (revisionOf(event) > this.#position) this.#position = revisionOf(event);
  }

  #lose(error: unknown): void {
    this.#options.onLost(error);
    this.#lost.abort();
  }
}

function isFinal(error: unknown): boolean {
  return hasCode(error, 400, 403, 404, 410);
}

/** It is named in full, or else an API server with no watch cache would read the whole collection to look for it. */
function absentObject(crd: Crd, version: string): NamedObject {
  return { path: collectionPath(crd, version, crd.spec.scope === 'Namespaced' ? 'default' : undefined), name: '-' };
}

function revisionOf({ object }: WatchEvent<KubeObject>): bigint {
  return BigInt(object.metadata.resourceVersion ?? 0);
}
