import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeObject } from '../kube/types.ts';
import type { Api, ApiRequest } from './api.ts';
import { hasCode } from './errors.ts';
import { METADATA, peek } from './list.ts';
import type { ApiPath } from './paths.ts';
import { type WatchEvent, watch } from './watch.ts';

const WATCH_SECONDS = 60;
const RETRY_MS = 1000;
const POLL_MS = 10;

export interface FeedOptions {
  path: ApiPath;
  metadataOnly: boolean;
  /** The snapshot to go on from, and how many objects it holds. */
  resourceVersion: string;
  population?: number;
  onWrite(object: KubeObject, deleted: boolean): Promise<void>;
  /** Writes may have been missed, and no more will be delivered. */
  onLost(error: unknown): void;
  signal: AbortSignal;
}

/** Delivers every write to a collection since a snapshot, and can tell when none is outstanding. */
export class WriteFeed {
  readonly #api: Api;
  readonly #options: FeedOptions;
  readonly #lost = new AbortController();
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
   * Whether every write made before this call was delivered before `signal` aborted.
   * A quiet collection's watch need never reach etcd's revision, which every other resource moves too.
   * It is then enough that a new watch stays silent for `quietMs`, and that the object counts agree.
   */
  async catchUp(quietMs: number, caller: AbortSignal): Promise<boolean> {
    const signal = AbortSignal.any([caller, this.#lost.signal]);
    try {
      const fresh = await peek(this.#api, { path: this.#options.path, query: { limit: 1 }, signal });
      const revision = BigInt(fresh.resourceVersion ?? Number.NaN);
      while (this.#position < revision) {
        const latest = await this.#latestWrite(revision, quietMs, signal);
        while (this.#position < latest) await sleep(POLL_MS, undefined, { signal });
        const counts = [fresh.total, this.#population];
        if (counts.includes(undefined) || counts[0] === counts[1]) break;
      }
      return true;
    } catch (error) {
      this.#loseIfFinal(error);
      return false;
    }
  }

  /** Asks on a watch of its own, since the standing one could have died without a sound. */
  async #latestWrite(enough: bigint, quietMs: number, signal: AbortSignal): Promise<bigint> {
    let latest = this.#position;
    const quiet = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const listen = (): void => {
      clearTimeout(timer);
      const heard = latest;
      // One more turn, so that a busy thread does not take unread events for silence.
      timer = setTimeout(() => setImmediate(() => heard === latest && quiet.abort()), quietMs);
    };
    try {
      const request = { ...this.#request(AbortSignal.any([signal, quiet.signal])), accept: METADATA };
      for await (const event of watch(this.#api, request, listen)) {
        if (revisionOf(event) > latest) latest = revisionOf(event);
        if (latest >= enough) return latest;
        listen();
      }
      throw new Error('the watch was closed');
    } catch (error) {
      if (quiet.signal.aborted) return latest;
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }

  async #follow(): Promise<void> {
    const { signal } = this.#options;
    while (!signal.aborted && !this.#lost.signal.aborted) {
      const pause = sleep(RETRY_MS);
      try {
        for await (const event of watch(this.#api, this.#request(signal))) await this.#take(event);
      } catch (error) {
        this.#loseIfFinal(error);
      }
      await pause;
    }
  }

  #request(signal: AbortSignal): ApiRequest {
    const { path, metadataOnly } = this.#options;
    const query = { resourceVersion: String(this.#position), allowWatchBookmarks: true, timeoutSeconds: WATCH_SECONDS };
    return { path, query, accept: metadataOnly ? METADATA : undefined, signal };
  }

  async #take(event: WatchEvent<KubeObject>): Promise<void> {
    const { type, object } = event;
    if (type !== 'BOOKMARK') await this.#options.onWrite(object, type === 'DELETED');
    if (this.#population !== undefined) this.#population += Number(type === 'ADDED') - Number(type === 'DELETED');
    if (revisionOf(event) > this.#position) this.#position = revisionOf(event);
  }

  #loseIfFinal(error: unknown): void {
    if (!hasCode(error, 400, 403, 404, 410)) return;
    this.#options.onLost(error);
    this.#lost.abort();
  }
}

function revisionOf({ object }: WatchEvent<KubeObject>): bigint {
  return BigInt(object.metadata.resourceVersion ?? 0);
}
