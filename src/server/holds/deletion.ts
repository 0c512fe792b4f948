import { findCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import type { PastWrite } from '../../recovery/history.ts';
import type { Deleting } from '../../recovery/holds/format.ts';
import { fingerprint, type IndexEntry } from '../snapshots/entries.ts';
import { Recorder } from '../snapshots/recorder.ts';
import type { SavedChange, SnapshotStore } from '../snapshots/store.ts';
import { Departures, type LostOwners } from './departures.ts';

/** The pause before a save doubles with each snapshot, so that objects which keep going make few. */
const FIRST_PAUSE_MS = 100;
/** The watch cache keeps 75 seconds, which is what another replica could take over. */
const LONGEST_PAUSE_MS = 60_000;
/** The replica that answered the delete gets this long to save first. */
const STANDBY_MS = 2000;

/** One replica's work on the delete of one CRD, from the first try until a minute after the last. */
export class OpenDeletion {
  readonly crd: string;
  readonly recorder: Recorder;
  readonly departures = new Departures();
  /** The same as in the CRD's hold, if `isHeld`. The delete of an empty CRD has none until an object has gone. */
  deleting: Deleting;
  isHeld = false;
  /** This replica has answered a try. */
  isAnswered = false;
  readonly #store: SnapshotStore;
  #waiting = 0;
  #timer?: NodeJS.Timeout;
  #failures = 0;
  #isEnding = false;

  constructor(store: SnapshotStore, crd: string, deleting: Deleting, onFirstDeparture: () => void) {
    this.crd = crd;
    this.deleting = deleting;
    this.#store = store;
    const onWrite = (write: PastWrite, hasGone: boolean): void => {
      this.departures.add(write, hasGone);
      if (hasGone && this.departures.count === 1) onFirstDeparture();
      if (hasGone || this.deleting.admitted) this.saveSoon();
    };
    this.recorder = new Recorder(store, {
      crd: { name: crd, uid: deleting.uid },
      since: deleting.since,
      loss: () => (this.deleting.snapshots ? this.loss : undefined),
      keepsWrites: () => Boolean(this.deleting.admitted),
      wentEarlier: (object) => this.#wentEarlier(object),
      onWrite,
    });
  }

  get loss(): SavedChange {
    const { uid, generation, loss, user, admitted } = this.deleting;
    // Neither turnover, nor a delete that went ahead with no copy for lack of space, may go on to fill the space.
    const isBounded = admitted ? this.snapshots.some(({ isCopy }) => isCopy) : !this.departures.isTurnover;
    return {
      origin: { crd: this.crd, uid, loss, operation: 'delete', reason: admitted ? 'admitted' : 'denied', user },
      change: deleteKey({ uid, generation }),
      isDeliberate: this.#waiting > 0 || isBounded,
    };
  }

  get snapshots(): IndexEntry[] {
    return this.#store.index.entries.filter(({ loss, covers }) => covers && loss === this.deleting.loss);
  }

  /** While an admitted try waits for its snapshots, they are not held to the CRD's share of the space. */
  async waitFor<T>(work: () => Promise<T>): Promise<T> {
    this.#waiting++;
    try {
      return await work();
    } finally {
      this.#waiting--;
    }
  }

  saveSoon(): void {
    if (this.#timer || this.#isEnding) return;
    const pause = Math.min(LONGEST_PAUSE_MS, FIRST_PAUSE_MS * 2 ** (this.snapshots.length + this.#failures));
    this.#timer = setTimeout(() => void this.saveNow(), pause + (this.isAnswered ? 0 : STANDBY_MS));
  }

  /** A failure is logged and counted, if any object is known to have gone. */
  async saveNow(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    try {
      await this.recorder.save();
    } catch (error) {
      this.#failures++;
      if (this.deleting.snapshots && this.departures.count > 0) this.#store.failed(this.loss.origin, error);
      if (!this.recorder.hasEnded) this.saveSoon();
    }
  }

  async end(): Promise<void> {
    this.#isEnding = true;
    await this.saveNow();
    this.recorder.stop();
  }

  /** Undefined if no object was lost. */
  async lostObjects(signal: AbortSignal): Promise<LostOwners | undefined> {
    const { api } = this.#store;
    const live = await findCrd(api, this.crd, signal);
    if (!live || live.metadata.uid !== this.deleting.uid) return { isCrdGone: true, successor: live?.metadata };
    if (live.metadata.deletionTimestamp) return {};

    // The API server may have forgotten some departures, if no replica was watching.
    const { count, deleted, isTurnover, lost } = this.departures;
    const counted = await clusterSource(api)
      .count(live, signal)
      .catch(() => undefined);
    if ((this.deleting.objects ?? 0) - (counted?.total ?? Infinity) > Math.max(count, deleted)) return {};
    if (isTurnover) return lost;
    const ofGone = this.snapshots
      .filter(({ covers }) => !covers?.writtenThrough)
      .map(({ covers }) => covers?.fingerprints);
    if (ofGone.includes(undefined) || new Set(ofGone.flat()).size > count) return {};
    return lost;
  }

  /** The end of such an object is no new loss, whether its controller brings it about or `undo` does. */
  async #wentEarlier(object: ObjectMeta): Promise<boolean> {
    const { uid, since } = this.deleting;
    const print = fingerprint(object);
    const hasItAsGone = ({ uid: crdUid, loss, covers }: IndexEntry): boolean =>
      crdUid === uid &&
      covers?.goneThrough !== undefined &&
      BigInt(covers.goneThrough) <= BigInt(since) &&
      Boolean(covers.fingerprints?.includes(print)) &&
      // The snapshots that follow a copy have living objects too.
      !this.#store.index.entries.some((other) => other.isCopy && other.loss === loss);
    return this.#store.newest(hasItAsGone).then(Boolean, () => false);
  }
}

/** Equal for the tries of one delete, for as long as the CRD's spec stays as it is. */
export function deleteKey({ uid, generation }: Pick<ObjectMeta, 'uid' | 'generation'>): string {
  return `${uid}.${generation}`;
}
