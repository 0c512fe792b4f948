/**
 * A recorder watches one CRD's objects and saves what no snapshot has yet. The index says how far the snapshots reach,
 * so any number of recorders, on any replicas, can work on one loss, and a new one takes over from one that was killed.
 *
 * Say that a delete is denied, and two objects go at revisions 110 and 120. The recorder saves them, and the entry
 * says `goneThrough: 120`. Then the delete is approved, and a copy reads the living objects at 150. An object that is
 * created at 151, before the API server acts on the answer, is in no snapshot, so the recorder saves that write. The
 * deletes from 152 on cost nothing that the copy and that write do not hold, so it passes over them.
 */
import { gunzipSync, gzipSync } from 'node:zlib';
import pLimit from 'p-limit';
import { crdPath } from '../../client/paths.ts';
import { poll } from '../../client/poll.ts';
import { findExactCrd } from '../../cluster/crds.ts';
import { findMetadata } from '../../cluster/objects.ts';
import { objectName } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import { numeral } from '../../kube/text.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { writeGivenObjects } from '../../recovery/copy/write.ts';
import { ObjectHistory, type PastWrite } from '../../recovery/history.ts';
import type { Progress } from '../../util/progress.ts';
import { type Coverage, fingerprint, type IndexEntry, MAX_FINGERPRINTS } from './entries.ts';
import type { SavedChange, SnapshotStore } from './store.ts';

/** Once the recorders hold this much between them, each that has more than an equal share saves before it reads on. */
const PENDING_BYTES = 16 * 2 ** 20;
/** Smaller shares would make too many snapshots. */
const LEAST_SHARE_BYTES = 256 * 1024;
/** How long such a save is tried again, before its objects are given up. */
const SAVE_PATIENCE_MS = 3000;
/** The search for the last states of more objects than this may take minutes, so their first states are saved meanwhile. */
const LONG_SEARCH = 500;
const holding = new Set<Recorder>();

export interface RecorderOptions {
  crd: ObjectMeta;
  since?: string;
  /** What the next snapshot is for. Nothing is saved while there is none. */
  loss(): SavedChange | undefined;
  /** Whether writes to living objects are wanted too. Once true, it stays true. */
  keepsWrites(): boolean;
  /** Whether a Terminating object belongs to an earlier loss, which has saved it. */
  wentEarlier?(object: ObjectMeta): Promise<boolean>;
  /** `hasGone`: this is the first that is seen of the object's delete. */
  onWrite?(write: PastWrite, hasGone: boolean): void;
}

/** The last state of an object that may have to be saved. */
interface UnsavedObject {
  name: string;
  createdAt: string;
  fingerprint: string;
  line: string;
  wentAt?: bigint;
  writtenAt?: bigint;
}

export class Recorder {
  /** The CRD's objects can no longer be watched. */
  hasEnded = false;
  /** How far the search of a gap has got, while there is one. */
  progress?: string;
  readonly #store: SnapshotStore;
  readonly #options: RecorderOptions;
  readonly #stop = new AbortController();
  readonly #history: Promise<ObjectHistory>;
  readonly #catchingUp = pLimit(1);
  readonly #saving = pLimit(1);
  /** By uid. */
  readonly #pending = new Map<string | undefined, UnsavedObject>();
  readonly #terminating = new Set<string | undefined>();
  #nextCatchUp?: Promise<void>;
  #pendingBytes = 0;
  /** Why it had to give up objects that were not saved. */
  #failure?: unknown;
  /** The last write to a living object that was passed over. */
  #passedOver = 0n;
  /** Compressed, since hundreds of large CRDs may be deleted at once, and none can be read afterwards. */
  #crd = Buffer.alloc(0);

  constructor(store: SnapshotStore, options: RecorderOptions) {
    this.#store = store;
    this.#options = options;
    this.#history = this.#open();
    void this.#history
      .then((history) => history.ended)
      .catch(() => {})
      .then(() => {
        this.hasEnded = true;
        holding.delete(this);
      });
  }

  /** Resolves once every write from before this call has been seen, or the CRD has gone. */
  catchUp(): Promise<void> {
    // The calls that gather during one round all share the next, or a loop of retries would pile them up.
    this.#nextCatchUp ??= this.#catchingUp(async () => {
      this.#nextCatchUp = undefined;
      const history = await this.#history;
      try {
        await history.catchUp();
      } catch (error) {
        const { name, uid } = this.#options.crd;
        if ((await findMetadata(this.#store.api, crdPath(name)))?.uid === uid) throw this.#failure ?? error;
      }
    });
    return this.#nextCatchUp;
  }

  /** Whether it has seen, and kept, every write since this copy was read. */
  async continues({ covers }: IndexEntry): Promise<boolean> {
    const copiedAt = BigInt(covers?.writtenThrough ?? 0);
    return (await this.#history).watchedFrom <= copiedAt && this.#passedOver <= copiedAt;
  }

  /** Catches up, and saves what no snapshot has yet. If it cannot catch up, it still saves what it has seen. */
  async save(): Promise<void> {
    const time = new Date();
    await this.catchUp().finally(() => this.saveSeen(time));
  }

  saveSeen(time = new Date()): Promise<void> {
    return this.#saving(() => this.#savePending(time));
  }

  stop(): void {
    this.#stop.abort();
  }

  async #open(): Promise<ObjectHistory> {
    const { crd: wanted, since } = this.#options;
    const crd = await findExactCrd(this.#store.api, wanted.name);
    if (!crd || crd.metadata.uid !== wanted.uid) throw new Error('the CRD has gone');
    this.#crd = gzipSync(stringifyExact(crd), { level: 1 });
    const onWrite = (write: PastWrite): Promise<void> => this.#take(write);
    const progress: Progress = (step, done, total = done) => {
      this.progress = done < total ? `${step}, ${numeral(done)} of ${numeral(total)} objects` : undefined;
      // If this fails, they stay in memory for the save that follows the search.
      if (done === 0 && total > LONG_SEARCH) void this.#saveOrFailure();
    };
    return ObjectHistory.open(this.#store.api, crd, { since, onWrite, progress, signal: this.#stop.signal });
  }

  async #take(write: PastWrite): Promise<void> {
    const { type, object, revision, isCorrection } = write;
    const { uid, deletionTimestamp } = object.metadata;
    // A delete cannot be called off, and the object is best saved before its controller has taken it apart.
    const isGoing = type === 'DELETED' || deletionTimestamp !== undefined;
    const hasGone = isGoing && !(await this.#wasGoing(object.metadata));
    if (type === 'DELETED') this.#terminating.delete(uid);
    else if (isGoing) this.#terminating.add(uid);

    if (!isGoing && !this.#options.keepsWrites()) this.#passedOver = revision;
    else if (hasGone || !isGoing) this.#keep(write, isGoing);
    if (!isCorrection) this.#options.onWrite?.(write, hasGone);
    if (this.#holdsTooMuch()) await this.#makeMemoryFree();
  }

  #keep({ object, revision, isCorrection }: PastWrite, isGoing: boolean): void {
    const { uid, creationTimestamp: createdAt = '' } = object.metadata;
    const earlier = this.#pending.get(uid);
    const line = isGoing && earlier && !isCorrection ? earlier.line : `${stringifyExact(object)}\n`;
    const identity = { name: objectName(object.metadata), createdAt, fingerprint: fingerprint(object.metadata) };
    this.#pending.set(uid, { ...earlier, ...identity, line, [isGoing ? 'wentAt' : 'writtenAt']: revision });
    this.#pendingBytes += line.length - (earlier?.line.length ?? 0);
    holding.add(this);
  }

  #holdsTooMuch(): boolean {
    if (this.#pendingBytes <= Math.max(LEAST_SHARE_BYTES, PENDING_BYTES / holding.size)) return false;
    return [...holding].reduce((sum, recorder) => sum + recorder.#pendingBytes, 0) > PENDING_BYTES;
  }

  async #wasGoing(object: ObjectMeta): Promise<boolean> {
    if (this.#terminating.has(object.uid)) return true;
    return Boolean(object.deletionTimestamp && (await this.#options.wentEarlier?.(object)));
  }

  async #makeMemoryFree(): Promise<void> {
    // A gap is read beside the watch, so more may come in during the save.
    const held = [...this.#pending];
    const failure = await this.#saveOrFailure();
    this.#failure ??= failure;
    if (this.#failure) this.stop();
    // Writes that wait for their copy are given up, so a retry makes a new one.
    for (const [uid, { writtenAt = 0n }] of held) {
      if (this.#pending.has(uid) && writtenAt > this.#passedOver) this.#passedOver = writtenAt;
    }
    this.#forget(held);
  }

  async #saveOrFailure(): Promise<unknown> {
    let failure: unknown;
    for await (const _ of poll({ everyMs: 1000, patienceMs: SAVE_PATIENCE_MS })) {
      failure = await this.saveSeen().catch((error: unknown) => error);
      if (!failure) break;
    }
    return failure;
  }

  async #savePending(time: Date): Promise<void> {
    if (this.#failure) throw this.#failure;
    const history = await this.#history;
    const { hasGap } = history;
    const position = String(history.position);
    const pending = [...this.#pending];
    const loss = this.#options.loss();
    if (!loss || pending.length === 0) return this.#forget(pending);

    const { unsaved, copy } = await this.#unsavedAmong(
      pending.map(([, one]) => one),
      loss,
    );
    if (unsaved.length > 0) {
      const covers: Coverage = {
        goneThrough: hasGap || loss.requested ? undefined : position,
        writtenThrough: copy && (await this.continues(copy)) ? position : undefined,
        fingerprints:
          !loss.requested && unsaved.length <= MAX_FINGERPRINTS ? unsaved.map((one) => one.fingerprint) : undefined,
      };
      const given = { version: history.version, lines: unsaved.map(({ line }) => line), time };
      await this.#store.write(loss, { time }, async (sink) => {
        const { notes } = await writeGivenObjects(parseExact(gunzipSync(this.#crd).toString()), sink, given);
        return { objects: unsaved.length, notes, covers };
      });
    }
    // A write may come before its copy is done, so it is kept until there is one.
    this.#forget(pending.filter(([, one]) => copy || !one.writtenAt || one.wentAt));
  }

  async #unsavedAmong(
    pending: UnsavedObject[],
    { change, origin }: SavedChange,
  ): Promise<{ unsaved: UnsavedObject[]; copy?: IndexEntry }> {
    const store = this.#store;
    const { name, uid } = this.#options.crd;
    const isOfThisTry = (entry: IndexEntry): boolean => entry.change === change && entry.loss === origin.loss;
    const [live, gone, copy, written] = await Promise.all([
      findMetadata(store.api, crdPath(name)),
      store.newest((entry) => entry.uid === uid && entry.covers?.goneThrough),
      store.newest((entry) => isOfThisTry(entry) && entry.isCopy),
      store.newest((entry) => isOfThisTry(entry) && entry.covers?.writtenThrough),
    ]);
    const goneThrough = BigInt(gone?.covers?.goneThrough ?? 0);
    const copiedAt = BigInt(copy?.covers?.writtenThrough ?? 0);
    const writtenThrough = BigInt(written?.covers?.writtenThrough ?? 0);
    const isCovered = copy && (await this.continues(copy));
    const isUnsaved = ({ wentAt = 0n, writtenAt = 0n }: UnsavedObject): boolean =>
      (wentAt > goneThrough && !(isCovered && wentAt > copiedAt)) || (copy !== undefined && writtenAt > writtenThrough);
    // For a few seconds, the watch also shows the objects of a new CRD with this name.
    const successor = live && live.uid !== uid ? live.creationTimestamp : undefined;
    const unsaved = pending.filter((one) => isUnsaved(one) && !(successor && one.createdAt > successor));
    return { unsaved: latestFirst(unsaved), copy };
  }

  /** Whatever has been written again meanwhile stays. */
  #forget(entries: [string | undefined, UnsavedObject][]): void {
    for (const [uid, one] of entries) {
      if (this.#pending.get(uid) !== one) continue;
      this.#pending.delete(uid);
      this.#pendingBytes -= one.line.length;
    }
    if (this.#pending.size === 0) holding.delete(this);
  }
}

/** Of several objects with one name, a reader takes the first, and fills it in from the others. */
function latestFirst(objects: UnsavedObject[]): UnsavedObject[] {
  const byName = new Map<string, UnsavedObject[]>();
  for (const one of objects.toSorted((a, b) => Number(revisionOf(a) - revisionOf(b)))) {
    byName.set(one.name, [one, ...(byName.get(one.name) ?? [])]);
  }
  return [...byName.values()].flat();
}

function revisionOf({ wentAt, writtenAt }: UnsavedObject): bigint {
  return wentAt ?? writtenAt ?? 0n;
}
