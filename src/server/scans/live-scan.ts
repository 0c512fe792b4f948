import { setImmediate as nextTurn } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import type { ByteBudget } from '../../client/list-parts.ts';
import { clusterSource, explain } from '../../cluster/object-source.ts';
import { SchemaLag } from '../../cluster/schema-lag.ts';
import { type NamedObject, type TimeLimit, type WatchProof, WriteFeed } from '../../cluster/write-feed.ts';
import { objectName } from '../../kube/crd.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import type { Report, TryAgain } from '../../verdict/report.ts';
import type { Scan } from '../../verdict/scan.ts';

/** How long one scan may hold the thread before the others, and their deadlines, get a turn. */
const SLICE_MS = 20;
/** Forgetting a written object lets a page count its older state, which can only add a finding. */
const MAX_WRITTEN = 50_000;
const WATCH_BEHIND = "the API server's watch has not caught up with the latest writes";

/** What all scans share. */
export interface ScanResources {
  api: Api;
  budget: ByteBudget;
  /** Tells a watch cache that lags from a cluster that gives no proof. */
  control: NamedObject;
}

export interface ScanListener {
  /** Paging has met a fault, and goes on trying. */
  onObstacle(obstacle: string): void;
  /** The scan has missed writes. */
  onStale(): void;
}

export interface ScanTarget extends ScanResources, ScanListener {
  crd: Crd;
  signal: AbortSignal;
}

/** A scan of a cluster that, once told to follow, also takes in every write made since its first page. */
export class LiveScan {
  /** Resolves when the last page is in, or paging has failed. */
  readonly paged: Promise<void>;
  failure?: string;
  obstacle?: string;
  /** The result cannot serve a later request. */
  stale = false;
  readonly #scan: Scan;
  readonly #target: ScanTarget;
  /** Where the first page was read, which is where the watch starts. */
  #firstPage?: { version: string; resourceVersion: string; population?: number };
  #following = false;
  #feed?: WriteFeed;
  /** While paging goes on: the objects whose state in the list is out of date. */
  #written?: LRUCache<string, true>;
  #finished = false;

  constructor(scan: Scan, target: ScanTarget) {
    this.#scan = scan;
    this.#target = target;
    this.paged = this.#page().catch((error: unknown) => {
      this.failure ??= messageOf(error);
      this.stale = true;
    });
  }

  follow(): void {
    this.#following = true;
    if (this.#feed || !this.#firstPage) return;
    const { api, crd, control, signal } = this.#target;
    const { version, resourceVersion, population } = this.#firstPage;
    const { metadataOnly, paths } = this.#scan.listing;
    const lag = new SchemaLag(api, crd, { paths });
    if (!this.#finished) this.#written = new LRUCache({ maxSize: MAX_WRITTEN, sizeCalculation: () => 1 });
    this.#feed = new WriteFeed(api, {
      crd,
      version,
      metadataOnly,
      resourceVersion,
      population,
      control,
      onWrite: (object, deleted) => {
        if (!deleted) this.#scan.doubt ??= lag.doubtAbout(object, version);
        return this.#takeWrite(objectName(object.metadata), deleted ? undefined : object);
      },
      onLost: (error) => this.#markStale(error),
      signal,
    });
  }

  async prove(limit: TimeLimit): Promise<WatchProof> {
    const proof = (await this.#feed?.prove(limit)) ?? 'behind';
    const error = this.#feed?.error;
    if (proof === 'behind') this.obstacle = error ? explain(error, this.#target.crd).message : WATCH_BEHIND;
    return proof;
  }

  report(unfinished?: TryAgain): Report {
    return this.#scan.report(this.failure ?? unfinished);
  }

  async #page(): Promise<void> {
    const { api, crd, budget, signal } = this.#target;
    const onRetry = (error: unknown): void => {
      const obstacle = messageOf(error);
      if (obstacle !== this.obstacle) this.#target.onObstacle(obstacle);
      this.obstacle = obstacle;
    };
    const source = clusterSource(api, { budget, oneAhead: true, onRetry });
    for await (const page of source.pages(crd, this.#scan.listing, signal)) {
      const { version, resourceVersion } = page;
      this.obstacle = undefined;
      this.#scan.expectPage(page);
      if (version && resourceVersion) this.#firstPage ??= { version, resourceVersion, population: this.#scan.total };
      if (this.#following) this.follow();
      await this.#add(page.objects);
    }
    this.#finished = true;
    this.#written = undefined;
  }

  async #add(objects: KubeObject[]): Promise<void> {
    let sliceEnd = performance.now() + SLICE_MS;
    // Emptying the page lets its objects go while the scan waits for room for the next one.
    for (const object of objects.splice(0)) {
      if (this.#written?.has(objectName(object.metadata))) this.#scan.checked++;
      else await this.#scan.add(object);
      if (performance.now() < sliceEnd) continue;
      await nextTurn(undefined, { signal: this.#target.signal });
      sliceEnd = performance.now() + SLICE_MS;
    }
  }

  /** `object` is absent if the write deleted it. */
  async #takeWrite(name: string, object?: KubeObject): Promise<void> {
    try {
      this.#scan.tally.replace(name, object ? await this.#scan.hitsOn(object) : []);
      this.#written?.set(name, true);
      if (this.#scan.tally.inDoubt) this.#markStale();
    } catch (error) {
      this.#markStale(error);
    }
  }

  #markStale(error?: unknown): void {
    this.stale = true;
    if (hasCode(error, 403)) {
      const { name } = this.#target.crd.metadata;
      this.failure = `the scan needs more than one request, and the permission to watch ${name} is missing`;
    }
    this.#target.onStale();
  }
}
