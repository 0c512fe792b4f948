import { changeDigest } from '../../kube/change.ts';
import type { Change, Crd } from '../../kube/types.ts';
import { writeCopy } from '../../recovery/copy/write.ts';
import { newSnapshotId, objectFiles, REQUESTED_FILE, type SnapshotReason } from '../../recovery/snapshots/format.ts';
import { SnapshotWriter } from '../../recovery/snapshots/write.ts';
import type { Progress } from '../../util/progress.ts';
import type { HeldObjects, LedgerEntry } from './ledger.ts';
import type { SnapshotStore } from './store.ts';
import { crdState, digestOf } from './survey.ts';

const HEARTBEAT_MS = 2000;

/** Whether the entry's writer still shows signs of life. */
export function isBeingWritten({ stage, touchedAt }: LedgerEntry): boolean {
  return stage === 'writing' && Date.now() - touchedAt < 3 * HEARTBEAT_MS;
}

/** What a snapshot is wanted for. */
export interface Occasion {
  /** As the cluster has it. The review's word is not taken. */
  crd: Crd;
  change: Change;
  reason: SnapshotReason;
  user: string;
  /** The revision at which to read the objects, if not the present one. */
  resourceVersion?: string;
  progress?: Progress;
}

export type Filling = Omit<HeldObjects, 'tookMs'> & { notes: string[] };

/** A snapshot that is being written. */
export class Draft {
  readonly entry: LedgerEntry;
  readonly #store: SnapshotStore;
  readonly #occasion: Occasion;
  readonly #writer: SnapshotWriter;

  constructor(store: SnapshotStore, occasion: Occasion) {
    const { crd, change, reason, user, resourceVersion } = occasion;
    const time = new Date();
    const identity = { id: newSnapshotId(time), crd: crd.metadata.name, operation: change.type, reason };
    this.entry = {
      ...identity,
      uid: crd.metadata.uid,
      crdState: crdState(crd),
      request: digestOf([changeDigest(change), crd.metadata.resourceVersion, user, reason]),
      createdAt: time.getTime(),
      touchedAt: time.getTime(),
      stage: 'writing',
      parts: 0,
      bytes: 0,
      denial: reason === 'denied' ? { user, resourceVersion } : undefined,
    };
    const origin = { ...identity, user, createdAt: time.toISOString() };
    this.#writer = new SnapshotWriter(store.install, origin, (part) => store.addPart(this.entry, part));
    this.#store = store;
    this.#occasion = occasion;
  }

  /** Saves the CRD and all its objects. */
  saveAll(): Promise<void> {
    const { crd, resourceVersion, progress } = this.#occasion;
    const options = { time: new Date(this.entry.createdAt), resourceVersion, progress };
    return this.save(async (writer) => {
      const { manifest, notes } = await writeCopy(this.#store.api, crd, (...file) => writer.add(...file), options);
      const versions = objectFiles(manifest);
      return { objects: manifest.objects, resourceVersion: manifest.resourceVersion, versions, notes };
    });
  }

  /** Saves the files that `fill` writes. If anything fails, nothing is left behind. */
  async save(fill: (writer: SnapshotWriter) => Promise<Filling>): Promise<void> {
    const { entry } = this;
    const { change } = this.#occasion;
    const started = performance.now();
    const beat = (): Promise<unknown> => this.#store.amend(entry.id, { touchedAt: Date.now() }).catch(() => {});
    const heartbeat = setInterval(beat, HEARTBEAT_MS);
    try {
      const { notes, ...holds } = await fill(this.#writer);
      if (change.type === 'update') {
        const { spec, status } = change.after;
        await this.#writer.add(REQUESTED_FILE, [JSON.stringify({ spec, status })]);
      }
      entry.holds = { ...holds, tookMs: Math.round(performance.now() - started) };
      await this.#writer.seal({ objects: holds.objects, base: holds.base, notes });
      const listed = await this.#store.amend(entry.id, { stage: 'saved', touchedAt: Date.now(), denial: undefined });
      if (!listed) throw new Error('it was removed while it was being written');
    } catch (error) {
      // If this fails too, a later sweep finds the entry.
      await this.#store.discard(entry).catch(() => {});
      throw error;
    } finally {
      clearInterval(heartbeat);
    }
  }
}
