import { setImmediate as nextTurn } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import type { Api } from '../../cluster/api.ts';
import { hasCode } from '../../cluster/errors.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { collectionPath } from '../../cluster/paths.ts';
import { WriteFeed } from '../../cluster/write-feed.ts';
import { objectName } from '../../kube/crd.ts';
import type { Crd, KubeObject } from '../../kube/types.ts';
import { messageOf } from '../../util/errors.ts';
import { type Report, STILL_CHECKING } from '../../verdict/report.ts';
import type { Scan } from '../../verdict/scan.ts';
import type { Page } from '../../verdict/source.ts';

/** How long one scan may hold the thread before the others, and their deadlines, get a turn. */
const SLICE_MS = 20;
/** Forgetting a written object lets a page count its older state, which can only add a finding. */
const MAX_WRITTEN = 50_000;

/** A scan of a cluster that, once told to follow, also takes in every write made since its first page. */
export class LiveScan {
  /** Resolves when the last page is in, or paging has failed. */
  readonly paged: Promise<void>;
  /** The result cannot serve a later request. */
  spoiled = false;
  readonly #api: Api;
  readonly #crd: Crd;
  readonly #scan: Scan;
  readonly #signal: AbortSignal;
  #snapshot?: Omit<Page, 'objects'> & { population?: number };
  #following = false;
  #feed?: WriteFeed;
  /** Objects whose state in the snapshot is out of date. */
  #written?: LRUCache<string, true>;
  #finished = false;
  #failure?: string;
  #cannotWatch?: string;

  constructor(api: Api, crd: Crd, scan: Scan, signal: AbortSignal) {
    this.#api = api;
    this.#crd = crd;
    this.#scan = scan;
    this.#signal = signal;
    this.paged = this.#page().catch((error: unknown) => {
      this.#failure = messageOf(error);
      this.spoiled = true;
    });
  }

  follow(): void {
    this.#following = true;
    const { version, resourceVersion, population } = this.#snapshot ?? {};
    if (this.#feed || !version || !resourceVersion) return;
    if (!this.#finished) this.#written = new LRUCache({ maxSize: MAX_WRITTEN, sizeCalculation: () => 1 });
    this.#feed = new WriteFeed(this.#api, {
      path: collectionPath(this.#crd, version),
      metadataOnly: this.#scan.reading.metadataOnly,
      resourceVersion,
      population,
      onWrite: (object, deleted) => this.#takeWrite(object, deleted),
      onLost: (error) => this.#spoil(error),
      signal: this.#signal,
    });
  }

  /** Whether the result covers every write made so far. */
  async catchUp(quietMs: number, signal: AbortSignal): Promise<boolean> {
    return (await this.#feed?.catchUp(quietMs, signal)) ?? false;
  }

  /** Unless the scan is `current` for the one who asks, its report is never complete. */
  report(current: boolean): Report {
    if (this.#failure) return this.#scan.report(this.#failure);
    if (this.#finished && current) return this.#scan.report();
    return this.#scan.report(this.#cannotWatch ?? STILL_CHECKING);
  }

  async #page(): Promise<void> {
    for await (const page of oneAhead(clusterSource(this.#api).pages(this.#crd, this.#scan.reading, this.#signal))) {
      this.#scan.expectPage(page);
      const { objects, ...position } = page;
      this.#snapshot ??= { ...position, population: this.#scan.total };
      if (this.#following) this.follow();
      await this.#add(objects);
    }
    this.#finished = true;
    this.#written = undefined;
  }

  async #add(objects: KubeObject[]): Promise<void> {
    let sliceEnd = performance.now() + SLICE_MS;
    for (const object of objects) {
      if (this.#written?.has(objectName(object.metadata))) this.#scan.checked++;
      else await this.#scan.add(object);
      if (performance.now() < sliceEnd) continue;
      await nextTurn(undefined, { signal: this.#signal });
      sliceEnd = performance.now() + SLICE_MS;
    }
  }

  async #takeWrite(object: KubeObject, deleted: boolean): Promise<void> {
    const name = objectName(object.metadata);
    try {
      this.#scan.tally.replace(name, deleted ? [] : await this.#scan.hitsOn(object));
      this.#written?.set(name, true);
      this.spoiled ||= this.#scan.tally.inDoubt;
    } catch (error) {
      this.#spoil(error);
    }
  }

  #spoil(error: unknown): void {
    this.spoiled = true;
    if (!hasCode(error, 403)) return;
    this.#cannotWatch = `the scan needs more than one request, and the permission to watch ${this.#crd.metadata.name} is missing`;
  }
}

/** Asks for each page while the one before is being checked. */
async function* oneAhead(pages: AsyncIterable<Page>): AsyncGenerator<Page> {
  const iterator = pages[Symbol.asyncIterator]();
  for (let result = await iterator.next(); !result.done; ) {
    const next = iterator.next();
    // It may fail before it is awaited, or never be.
    next.catch(() => {});
    yield result.value;
    result = await next;
  }
}
