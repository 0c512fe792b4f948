/**
 * What the API server still remembers of a CRD's objects. It has two memories. Its watch cache replays every write of
 * the last 75 seconds, and at least the last 100, but starts afresh when the CRD's spec changes or the API server
 * restarts. etcd can list the objects as they were at any revision of the last five to ten minutes.
 *
 * Say that we ask for everything since revision 100, and the cache reaches back only to 140. A watch from 140 shows
 * each write since. Whatever the list at 100 has and the list at 140 lacks went in between. Only an object that both
 * came and went between the two is missed.
 */
import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Api } from '../client/api.ts';
import { ApiError, hasCode, isConversionFailure } from '../client/errors.ts';
import { peek } from '../client/list.ts';
import { type ApiPath, collectionPath } from '../client/paths.ts';
import { poll } from '../client/poll.ts';
import { resumingWatch, type WatchEvent } from '../client/watch.ts';
import { oldestRevision } from '../cluster/revision.ts';
import { readableVersions } from '../kube/crd.ts';
import { parseExact } from '../kube/documents/exact-json.ts';
import type { Crd, KubeObject } from '../kube/types.ts';
import type { Progress } from '../util/progress.ts';
import { deliverGone } from './history-gap.ts';
import { noteChunk, waitOutQuiet } from './replay-end.ts';

/** For a watch cache that is still being filled, or an API server that restarts. */
const PATIENCE_MS = 30_000;
const POLL_MS = 10;

export interface PastWrite {
  type: 'ADDED' | 'MODIFIED' | 'DELETED';
  /** A deleted object is given as it was last written. An integer beyond 2^53 is a bigint. */
  object: KubeObject;
  revision: bigint;
  /** This delete has been delivered before, with an earlier state of the object. */
  isCorrection?: boolean;
}

export interface HistoryOptions {
  /** A revision. Without one, the history goes as far back as the API server can see. */
  since?: string;
  onWrite(write: PastWrite): void | Promise<void>;
  /** Told how far the search of a gap has got. It starts at 0, when each object has been delivered in its first state. */
  progress?: Progress;
  /** Ends the watch. */
  signal: AbortSignal;
}

export interface GoneObjects {
  /** The version at which they were read. */
  version: string;
  /** As they were when their delete began, as far as the history shows. The last to go comes first. A name may be in use again. */
  objects: KubeObject[];
  /** The history reaches back at least to this time. Absent if it holds no write that shows its time. */
  seenSince?: string;
}

/** The objects that were deleted after a revision, or as far back as the API server can see. */
export async function objectsGoneSince(api: Api, crd: Crd, progress: Progress, since?: string): Promise<GoneObjects> {
  const gone = new Map<string | undefined, PastWrite>();
  const firstTerminating = new Map<string | undefined, KubeObject>();
  let seenSince: string | undefined;
  const onWrite = (write: PastWrite): void => {
    const { type, object } = write;
    if (type === 'ADDED') seenSince ??= object.metadata.creationTimestamp;
    const { uid, deletionTimestamp } = object.metadata;
    if (deletionTimestamp && !firstTerminating.has(uid)) firstTerminating.set(uid, object);
    if (type === 'DELETED') gone.set(uid, write);
  };
  const stop = new AbortController();
  try {
    const history = await ObjectHistory.open(api, crd, { since, onWrite, progress, signal: stop.signal });
    await history.catchUp();
    const lastFirst = [...gone.values()].sort((a, b) => Number(b.revision - a.revision));
    const objects = lastFirst.map(({ object }) => firstTerminating.get(object.metadata.uid) ?? object);
    return { version: history.version, objects, seenSince };
  } finally {
    stop.abort();
  }
}

/** Delivers the writes to a CRD's objects since a revision, and goes on with new ones. */
export class ObjectHistory {
  readonly version: string;
  /** Resolves when no more will be delivered, as happens a few seconds after the CRD has gone. */
  readonly ended: Promise<void>;
  /** The watch has delivered every write after `watchedFrom`, up to `position`. */
  watchedFrom: bigint;
  position: bigint;
  readonly #api: Api;
  readonly #crd: Crd;
  readonly #path: ApiPath;
  readonly #options: HistoryOptions;
  /** Where the stretch begins that the watch could not replay, until it has been read from etcd. */
  #gapFrom?: bigint;
  #counted?: { at: bigint; total?: number };
  /** How many objects have come since `watchedFrom`, less those that have gone. */
  #growth = 0;
  #isOpen = false;
  /** Goes up with every sign of life from the watch. */
  #heard = 0;
  #delivering?: Promise<void>;
  #failure?: unknown;

  static async open(api: Api, crd: Crd, options: HistoryOptions): Promise<ObjectHistory> {
    return new ObjectHistory(api, crd, await versionThatReads(api, crd), options);
  }

  private constructor(api: Api, crd: Crd, version: string, options: HistoryOptions) {
    this.version = version;
    // Revision 0 would mean "now" to a watch.
    this.watchedFrom = this.position = BigInt(options.since ?? 1);
    this.#api = api;
    this.#crd = crd;
    this.#path = collectionPath(crd, version);
    this.#options = options;
    this.ended = this.#follow().catch((error: unknown) => {
      this.#failure = error;
    });
  }

  /** Some objects that went before `watchedFrom` have yet to be delivered. `catchUp` does that. */
  get hasGap(): boolean {
    return this.#gapFrom !== undefined;
  }

  /** Resolves once the writes that were made before this call have been delivered. One call at a time. */
  async catchUp(): Promise<void> {
    const { signal } = this.#options;
    for await (const { noteProgress } of poll({ everyMs: POLL_MS, patienceMs: PATIENCE_MS, signal })) {
      if (this.#failure) throw this.#failure;
      if (this.#isOpen && (await this.#isReplayed())) {
        if (this.#gapFrom !== undefined) await this.#readGap(this.#gapFrom, this.watchedFrom);
        return;
      }
      noteProgress(this.position);
    }
    throw new Error("the API server's watch of the objects did not catch up");
  }

  /** Whether the watch has reached the present, or has gone quiet where the objects add up. */
  async #isReplayed(): Promise<boolean> {
    const from = this.watchedFrom;
    // These requests also give the replay time, and the more so the busier the API server is.
    const counting = this.#counted?.at === from ? this.#counted.total : this.#countAt(from);
    const [now, atStart] = await Promise.all([peek(this.#api, this.#countRequest()), counting]);
    this.#counted = { at: from, total: atStart };
    const isCounted = atStart !== undefined && now.total !== undefined;
    const isCurrent = (): boolean => this.position >= BigInt(now.resourceVersion ?? 0);
    for (let heard: number | undefined; heard !== this.#heard && !isCurrent(); await nextTurn()) {
      heard = this.#heard;
      await waitOutQuiet({ isCounted });
      // A watch that waits for its reader is not quiet.
      await this.#delivering;
    }
    if (!this.#isOpen || from !== this.watchedFrom) return false;
    return isCurrent() || !isCounted || atStart + this.#growth === now.total;
  }

  async #follow(): Promise<void> {
    const { signal } = this.#options;
    let opened = 0;
    const onOpen = (): void => {
      this.#isOpen = true;
      this.#heard++;
      opened++;
    };
    const onClose = (): void => {
      this.#isOpen = false;
    };
    const onChunk = (chunk: Buffer): void => {
      this.#heard++;
      noteChunk(chunk);
    };
    let failure: unknown;
    for await (const { noteProgress } of poll({
      everyMs: (n) => Math.min(POLL_MS * n, 1000),
      patienceMs: PATIENCE_MS,
    })) {
      try {
        const options = { resourceVersion: String(this.position), parse: parseExact, onOpen, onClose, onChunk };
        for await (const event of resumingWatch(this.#api, { path: this.#path, retries: 0, signal }, options)) {
          this.#delivering = this.#deliver(event);
          await this.#delivering;
        }
        return;
      } catch (error) {
        failure = error;
        if (hasCode(error, 410)) await this.#skipForgotten(error);
        else if (error instanceof ApiError && error.code < 500 && error.code !== 429) throw error;
        noteProgress(opened);
      }
    }
    throw failure;
  }

  async #deliver({ type, object }: WatchEvent<KubeObject>): Promise<void> {
    const revision = BigInt(object.metadata.resourceVersion ?? 0);
    if (type !== 'BOOKMARK') await this.#options.onWrite({ type, object, revision });
    this.#growth += Number(type === 'ADDED') - Number(type === 'DELETED');
    if (revision > this.position) this.position = revision;
    this.#heard++;
  }

  /** The watch cache names the oldest revision that it has. An API server without one watches etcd itself. */
  async #skipForgotten({ message }: ApiError): Promise<void> {
    const named = /too old resource version: \d+ \((\d+)\)/.exec(message)?.[1];
    const oldest = named ? BigInt(named) : await oldestRevision(this.#api, this.position + 1n);
    this.#gapFrom ??= this.position;
    this.watchedFrom = this.position = oldest;
    this.#growth = 0;
  }

  async #readGap(from: bigint, until: bigint): Promise<void> {
    const { onWrite, progress, signal } = this.#options;
    if ((await this.#countAt(from)) !== 0) {
      const start = await oldestRevision(this.#api, from);
      const gap = { api: this.#api, crd: this.#crd, version: this.version, start, until, progress, signal };
      if (start < until) {
        await deliverGone(gap, (object, isCorrection) =>
          onWrite({ type: 'DELETED', object, revision: until, isCorrection }),
        );
      }
    }
    this.#gapFrom = until === this.watchedFrom ? undefined : until;
  }

  /** Undefined if etcd has forgotten that revision. */
  async #countAt(revision: bigint): Promise<number | undefined> {
    const exact = { resourceVersion: String(revision), resourceVersionMatch: 'Exact' };
    try {
      return (await peek(this.#api, this.#countRequest(exact))).total;
    } catch (error) {
      if (!hasCode(error, 410)) throw error;
      return undefined;
    }
  }

  #countRequest(query = {}): Parameters<typeof peek>[1] {
    return { path: this.#path, query: { ...query, limit: 1 }, signal: this.#options.signal };
  }
}

/** While a conversion webhook is down, only the version at which the objects are stored can be read. */
async function versionThatReads(api: Api, crd: Crd): Promise<string> {
  const versions = readableVersions(crd);
  if (versions.length === 0) throw new Error('no version is served, so its objects cannot be read');
  for (const version of versions.slice(0, -1)) {
    try {
      await peek(api, { path: collectionPath(crd, version), query: { limit: 1 } });
      return version;
    } catch (error) {
      if (!isConversionFailure(error)) throw error;
    }
  }
  return versions.at(-1) as string;
}
