/**
 * The index of the snapshots. The server cannot read the Secrets that it writes, so it keeps a small entry for each
 * snapshot, in a Lease of its own. One shared object would be written whole for every snapshot. Leases hold nobody's
 * data, so the right to list them in the install's namespace gives nothing away, as the right to list ConfigMaps might.
 */
import { hash } from 'node:crypto';
import { type Api, MERGE_PATCH } from '../../client/api.ts';
import { ifFound } from '../../client/errors.ts';
import { followCollection } from '../../client/follow.ts';
import { METADATA } from '../../client/list.ts';
import { type ApiPath, apiPath, subPath } from '../../client/paths.ts';
import { poll } from '../../client/poll.ts';
import { objectName } from '../../kube/crd.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';
import { SNAPSHOT_LABEL, type SnapshotOrigin } from '../../recovery/snapshots/format.ts';

const ENTRY_ANNOTATION = 'crd-keeper/snapshot-entry';
/** Beyond this, an entry does not say which objects its snapshot holds. */
export const MAX_FINGERPRINTS = 500;

/** Times are milliseconds since the epoch. */
export interface IndexEntry extends Pick<SnapshotOrigin, 'id' | 'crd' | 'uid' | 'loss' | 'precaution'> {
  operation?: SnapshotOrigin['operation'];
  createdAt: number;
  /** These are written before each part, so a writer that is killed leaves nothing unaccounted for. */
  touchedAt: number;
  parts: number;
  bytes: number;
  /** Names the change, and the CRD as it was before it. */
  change?: string;
  /** The snapshot reads the living objects. */
  isCopy?: boolean;
  /** Written before the last part. */
  covers?: Coverage;
}

/** What a snapshot holds, together with the earlier ones of its loss. */
export interface Coverage {
  /** Every object that went up to this revision. */
  goneThrough?: string;
  /** The living objects, with every write up to this revision. */
  writtenThrough?: string;
  /** Of the objects in this snapshot of a delete, unless they are too many. */
  fingerprints?: string[];
}

/** Tells an object from one that was created again under its name, and does not give the name away. */
export function fingerprint(metadata: ObjectMeta): string {
  return `${hash('sha256', objectName(metadata), 'base64url').slice(0, 8)}:${metadata.uid?.slice(0, 8)}`;
}

/** Every replica follows all the entries. What another replica has just written may be missing for a moment. */
export class SnapshotIndex {
  readonly #api: Api;
  readonly #path: ApiPath;
  readonly #install: { name: string; namespace: string };
  #entries?: Map<string, IndexEntry | undefined>;
  #failure?: unknown;

  constructor(api: Api, install: { name: string; namespace: string }, signal: AbortSignal) {
    this.#api = api;
    this.#install = install;
    this.#path = apiPath`/apis/coordination.k8s.io/v1/namespaces/${install.namespace}/leases`;
    const select = (lease: KubeObject): IndexEntry | undefined => this.#parse(lease);
    void followCollection(
      api,
      { path: this.#path, query: { labelSelector: SNAPSHOT_LABEL }, metadataOnly: true, select },
      {
        signal,
        onValue: (entries) => {
          this.#entries = entries;
        },
        onError: (error) => {
          this.#failure = error;
        },
      },
    );
  }

  /** Oldest first. Empty until they have been read. */
  get entries(): IndexEntry[] {
    return [...(this.#entries?.values() ?? [])]
      .flatMap((entry) => entry ?? [])
      .sort((a, b) => a.createdAt - b.createdAt);
  }

  /** Rejects if the entries have never been read. */
  async loaded(): Promise<void> {
    for await (const _ of poll({ everyMs: 20 })) {
      if (this.#entries) return;
      if (this.#failure) throw this.#failure;
    }
  }

  /** `entries` has it at once, so that writers on this replica never count on the same free space. */
  async write(entry: IndexEntry, isNew: boolean): Promise<void> {
    const { name, namespace } = this.#nameOf(entry.id);
    this.#entries?.set(objectName({ name, namespace }), { ...entry });
    const annotations = { [ENTRY_ANNOTATION]: JSON.stringify(entry) };
    const body = { metadata: { name, labels: { [SNAPSHOT_LABEL]: entry.id }, annotations } };
    const target = isNew
      ? ({ method: 'POST', path: this.#path } as const)
      : ({ method: 'PATCH', path: subPath(this.#path, name), contentType: MERGE_PATCH } as const);
    await this.#api.text({ ...target, body, accept: METADATA });
  }

  async remove(id: string): Promise<void> {
    const metadata = this.#nameOf(id);
    this.#entries?.delete(objectName(metadata));
    await ifFound(this.#api.text({ method: 'DELETE', path: subPath(this.#path, metadata.name) }));
  }

  #nameOf(id: string): { name: string; namespace: string } {
    return { name: `${this.#install.name}-snapshot-${id}`, namespace: this.#install.namespace };
  }

  /** One that is damaged, or belongs to another install, counts as absent. */
  #parse({ metadata }: KubeObject): IndexEntry | undefined {
    try {
      const entry: IndexEntry = JSON.parse(metadata.annotations?.[ENTRY_ANNOTATION] ?? '');
      return metadata.name === this.#nameOf(entry.id).name ? entry : undefined;
    } catch {
      return undefined;
    }
  }
}
