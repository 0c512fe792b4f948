import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { type List, METADATA } from '../client/list.ts';
import { collectionPath, crdPath } from '../client/paths.ts';
import { poll } from '../client/poll.ts';
import type { Crd, KubeObject, ObjectMeta } from '../kube/types.ts';
import { isAtOrBelow } from '../schema/path.ts';
import type { Page } from '../verdict/source.ts';
import { hiddenFields } from './hidden-fields.ts';

/** No API server is taken to be further behind than this, with room for clocks that differ. */
const LONGEST_LAG_MS = 120_000;
/** How long one scan waits in all for hidden fields to appear. They may be gone for good, as a null is. */
const PATIENCE_MS = 6000;
const POLL_MS = 250;
const BEHIND = 'an API server still serves an older schema of the CRD';

export interface LagOptions {
  /** The fields on which the verdict depends. Nothing is read twice for the sake of any other. */
  paths?: string[];
  signal?: AbortSignal;
  onWait?(reason: Error): void;
}

/**
 * Each API server prunes what it reads by its own cached copy of the CRD. Just after a field was added, one that is
 * behind hides the values that were written through another, and a rollback would look harmless.
 */
export class SchemaLag {
  readonly #api: Api;
  readonly #crd: Crd;
  readonly #options: LagOptions;
  readonly #since = Date.now() - LONGEST_LAG_MS;
  readonly #isPossible: boolean;
  #waitedMs = 0;

  constructor(api: Api, crd: Crd, options: LagOptions) {
    this.#api = api;
    this.#crd = crd;
    this.#options = options;
    this.#isPossible = (crd.metadata.generation ?? 1) > 1 && mayHaveChangedSince(crd.metadata, this.#since);
  }

  /** Resolves once the API server's cache has the CRD's generation. */
  async waitForCurrentSchema(): Promise<void> {
    if (!this.#isPossible) return;
    const { signal, onWait } = this.#options;
    for await (const _ of poll({ everyMs: POLL_MS, patienceMs: LONGEST_LAG_MS, signal })) {
      if ((await this.#cachedGeneration()) >= (this.#crd.metadata.generation ?? 0)) return;
      onWait?.(new Error(BEHIND));
    }
    throw new Error(BEHIND);
  }

  /** Behind a load balancer a page may come from yet another API server, so the objects themselves are checked too. */
  async confirm(page: Page & { version: string }): Promise<Page> {
    if (!this.#isPossible) return page;
    const objects: KubeObject[] = [];
    let doubt: string | undefined;
    for (const listed of page.objects) {
      const object = await this.#withHiddenFields(listed, page.version);
      objects.push(object);
      doubt ??= this.doubtAbout(object, page.version);
    }
    return { ...page, objects, doubt };
  }

  /** Says so if the object lacks a field that matters, and that its managedFields say was written just now. */
  doubtAbout(object: KubeObject, version: string): string | undefined {
    const { paths = [] } = this.#options;
    if (!this.#isPossible || paths.length === 0) return undefined;
    const hidden = hiddenFields(object, { crd: this.#crd, version, since: this.#since });
    const path = hidden.find((field) => paths.some((other) => overlap(field, other)));
    return (
      path &&
      `an object lacks ${path} although its managedFields name it, so it may have been read under an older schema`
    );
  }

  async #withHiddenFields(listed: KubeObject, version: string): Promise<KubeObject> {
    if (this.#waitedMs >= PATIENCE_MS || !this.doubtAbout(listed, version)) return listed;
    let object = listed;
    for await (const _ of poll({ everyMs: POLL_MS, signal: this.#options.signal })) {
      const again = await this.#readAgain(object.metadata, version);
      object = again ?? object;
      if (!again || this.#waitedMs >= PATIENCE_MS || !this.doubtAbout(object, version)) break;
      this.#waitedMs += POLL_MS;
    }
    return object;
  }

  /** A list by name, since the server may not get single objects. */
  async #readAgain(metadata: ObjectMeta, version: string): Promise<KubeObject | undefined> {
    const path = collectionPath(this.#crd, version, metadata.namespace);
    const query = { fieldSelector: `metadata.name=${metadata.name}` };
    const { items } = await this.#api.json<List<KubeObject>>({ path, query, signal: this.#options.signal });
    return items?.[0];
  }

  async #cachedGeneration(): Promise<number> {
    const { signal } = this.#options;
    const request = { path: crdPath(this.#crd.metadata.name), query: { resourceVersion: 0 }, accept: METADATA, signal };
    try {
      const { metadata } = await this.#api.json<KubeObject>(request);
      return metadata.uid === this.#crd.metadata.uid ? (metadata.generation ?? 0) : Number.POSITIVE_INFINITY;
    } catch (error) {
      // The list that follows says what is wrong, if anything is.
      if (hasCode(error, 403, 404)) return Number.POSITIVE_INFINITY;
      throw error;
    }
  }
}

function mayHaveChangedSince({ managedFields = [] }: ObjectMeta, since: number): boolean {
  return managedFields.length === 0 || managedFields.some(({ time }) => !time || Date.parse(time) >= since);
}

/** The root, whose path is empty, holds every field. */
function overlap(a: string, b: string): boolean {
  return a === '' || b === '' || isAtOrBelow(a, b) || isAtOrBelow(b, a);
}
