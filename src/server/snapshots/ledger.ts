import pLimit from 'p-limit';
import type { Api } from '../../client/api.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import type { SnapshotOrigin } from '../../recovery/snapshots/format.ts';
import { findConfigMap, writeConfigMap } from '../../recovery/snapshots/secrets.ts';

const KEY = 'index.json';
/** The API server has etcd forget old revisions at this interval. Until then, even deleted Secrets take space. */
const COMPACTION_MS = 5 * 60_000;

/** What the server remembers of a snapshot, since it cannot read one. Times are milliseconds since the epoch. */
export interface LedgerEntry extends Pick<SnapshotOrigin, 'id' | 'crd' | 'operation' | 'reason'> {
  uid?: string;
  /** Differs once the CRD has been changed or deleted. */
  crdState: string;
  /** Equal for the retries of one request. */
  request: string;
  createdAt: number;
  /** When the writer last showed that it is alive, or a request last relied on the snapshot. */
  touchedAt: number;
  stage: 'writing' | 'saved' | 'removing';
  /** Both are booked before a part is written, so a writer that is killed leaves nothing unaccounted for. */
  parts: number;
  bytes: number;
  /** While a denied delete is being saved: what another server needs to do it again, should this one be killed. */
  denial?: { user: string; resourceVersion?: string };
  /** Booked with the last part. */
  holds?: HeldObjects;
  marks?: Marks;
  /**
   * `needed`: the loss took place. `spare`: it did, but a later snapshot holds the same objects.
   * `unused`: the change that was admitted never reached etcd.
   */
  fate?: 'needed' | 'spare' | 'unused';
  /** A later snapshot was made while the CRD was still as it is in this one. */
  overtaken?: boolean;
}

export interface HeldObjects {
  objects: number;
  resourceVersion?: string;
  /** For each file of objects, the version at which they were read. */
  versions: Record<string, string>;
  tookMs: number;
  base?: string;
}

/** Digests of a collection. */
export interface Marks {
  /** Of which objects there are. */
  members: string;
  /** Also of what their authors wrote. A controller's status does not count. */
  content: string;
}

export interface LedgerPage {
  /** Oldest first. */
  entries: LedgerEntry[];
  /** Bytes that snapshots and this index have added to etcd lately. */
  written: { since: number; bytes: number };
}

interface WaitingEdit {
  edit(page: LedgerPage): unknown;
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** The index of an install's snapshots: one ConfigMap, which all replicas share. */
export class Ledger {
  readonly #api: Api;
  readonly #namespace: string;
  readonly #name: string;
  readonly #onPage: (page: LedgerPage) => void;
  readonly #inTurn = pLimit(1);
  readonly #waiting: WaitingEdit[] = [];

  constructor(api: Api, install: { name: string; namespace: string }, onPage: (page: LedgerPage) => void) {
    this.#api = api;
    this.#namespace = install.namespace;
    this.#name = `${install.name}-snapshots`;
    this.#onPage = onPage;
  }

  async entries(): Promise<LedgerEntry[]> {
    const page = this.#parse((await findConfigMap(this.#api, this.#namespace, this.#name))?.data?.[KEY]);
    this.#onPage(page);
    return page.entries;
  }

  /** `edit` changes the page in place, and has no effect if it throws. It runs again if another replica wrote first. */
  update<T>(edit: (page: LedgerPage) => T): Promise<T> {
    return new Promise((resolve, reject) => {
      this.#waiting.push({ edit, resolve, reject });
      // The edits that gather during one write all go in the next.
      void this.#inTurn(async () => {
        const batch = this.#waiting.splice(0);
        if (batch.length === 0) return;
        const answers = await retryConflicts(() => this.#write(batch)).catch((error: unknown) =>
          batch.map((waiting) => () => waiting.reject(error)),
        );
        for (const answer of answers) answer();
      });
    });
  }

  /** Returns a function for each edit, which tells its caller the result. */
  async #write(batch: WaitingEdit[]): Promise<(() => void)[]> {
    const found = await findConfigMap(this.#api, this.#namespace, this.#name);
    let page = this.#parse(found?.data?.[KEY]);
    const before = JSON.stringify(page);
    const answers = batch.map(({ edit, resolve, reject }) => {
      try {
        const edited = structuredClone(page);
        const result = edit(edited);
        page = edited;
        return () => resolve(result);
      } catch (error) {
        return () => reject(error);
      }
    });
    if (JSON.stringify(page) !== before) {
      page.written.bytes += before.length;
      const metadata = found?.metadata ?? {
        name: this.#name,
        labels: { 'app.kubernetes.io/managed-by': 'crd-keeper' },
      };
      await writeConfigMap(this.#api, this.#namespace, { metadata, data: { [KEY]: JSON.stringify(page) } });
    }
    this.#onPage(page);
    return answers;
  }

  #parse(text = '{"entries":[]}'): LedgerPage {
    try {
      const { entries, written }: LedgerPage = JSON.parse(text);
      const isRecent = Date.now() - written?.since < COMPACTION_MS;
      return { entries: [...entries], written: isRecent ? written : { since: Date.now(), bytes: 0 } };
    } catch {
      throw new Error(`the index of snapshots is damaged: delete the ConfigMap ${this.#namespace}/${this.#name}`);
    }
  }
}
