/**
 * What the server does around the delete of a CRD. `recovery/holds/format.ts` describes the holds, and
 * `snapshots/recorder.ts` what is saved.
 *
 * Each try is noted in the CRD's hold before it is answered. Every replica follows the holds, and runs a `Deletion` for
 * each, so nothing depends on the replica that answered. When the CRD has gone, or a minute after the last try, whichever comes first works out
 * whether objects were lost, and ends the hold or makes it last.
 */
import type { Logger } from 'pino';
import { hasCode } from '../../client/errors.ts';
import { pause } from '../../client/poll.ts';
import { type RoundOutcome, reconcileForever } from '../../client/reconcile.ts';
import { type CrdUids, followCrdNames } from '../../cluster/crd-names.ts';
import type { Crd } from '../../kube/types.ts';
import { type Deleting, type Hold, kindOf } from '../../recovery/holds/format.ts';
import { newSnapshotId } from '../../recovery/snapshots/format.ts';
import type { SnapshotAttempt } from '../../verdict/decide.ts';
import type { Settings } from '../../verdict/policy/policy.ts';
import type { Copies } from '../snapshots/copies.ts';
import type { IndexEntry } from '../snapshots/entries.ts';
import { causeOf, type SnapshotStore } from '../snapshots/store.ts';
import type { HoldsAccount } from './account.ts';
import { Deletion, deleteKey } from './deletion.ts';
import { type HoldDurations, isOver, noteTry, settle, timestamp } from './lifetime.ts';

const RETRY_MS = 5000;

export interface DeletionsOptions extends HoldDurations {
  store: SnapshotStore;
  copies: Copies;
  account: HoldsAccount;
  /** The revision of a few minutes ago. */
  recent(): string | undefined;
  log: Logger;
  signal: AbortSignal;
}

/** One real request to delete a CRD. */
export interface DeleteTry {
  crd: Crd;
  /** Undefined if they could not be counted. */
  objects?: number;
  user: string;
  settings: Settings;
}

export class Deletions {
  /** Call it when the holds have changed. */
  readonly prompt: () => void;
  readonly #options: DeletionsOptions;
  /** By the CRD's uid. */
  readonly #running = new Map<string | undefined, Deletion>();
  /** The CRDs whose holds are being looked at. */
  readonly #ending = new Set<string>();
  #uids?: CrdUids;

  constructor(options: DeletionsOptions) {
    this.#options = options;
    this.prompt = reconcileForever({
      reconcile: async () => this.#reconcile(),
      onProblem: (problem) => options.log.warn({ problem }, 'a hold cannot be ended'),
      signal: options.signal,
    });
    const onValue = (uids: CrdUids): void => {
      this.#uids = uids;
      if (this.#running.size > 0) this.prompt();
    };
    // Without this watch, a hold still ends after its minute.
    void followCrdNames(options.store.api, { onValue, onError: () => {}, signal: options.signal });
  }

  /** Holds the caller and the dependents. What has gone, and what goes from now on, is saved in the background. */
  async afterDenial(tried: DeleteTry): Promise<void> {
    const { deletion } = await this.#join(tried, { admitted: false });
    deletion.saveSoon();
  }

  /** Holds the dependents, and saves all that the delete costs. `onHold` learns of the hold even if the rest fails. */
  async beforeAdmission(
    tried: DeleteTry,
    onHold: (hold: SnapshotAttempt['hold']) => void,
  ): Promise<IndexEntry | undefined> {
    const { deletion, failure } = await this.#join(tried, { admitted: true });
    const isEmpty = tried.objects === 0;
    if (isEmpty) await deletion.recorder.catchUp();
    if (isEmpty && !deletion.isHeld && deletion.departures.count === 0) return undefined;

    const unheld = deletion.isHeld ? undefined : (failure ?? (await this.#hold(deletion)));
    // Without its ServiceAccount, the right to change it, or room in it, no retry would set a hold.
    if (unheld && !hasCode(unheld, 403, 404, 422)) throw new Error(`its hold could not be set: ${causeOf(unheld)}`);
    if (tried.settings.dependents === 'keep') {
      onHold(unheld ? { failure: causeOf(unheld) } : { until: timestamp(Date.now() + this.#options.maxAgeMs) });
    }
    if (!deletion.deleting.snapshots) return undefined;
    if (!isEmpty) return this.#saveAll(deletion, tried.crd);
    await deletion.recorder.save();
    return deletion.snapshots.at(-1);
  }

  /** Once the delete is approved or admitted, its callers may delete the objects too. */
  async letCallersGo(crd: string): Promise<void> {
    await this.#options.account.change(crd, (hold) => hold.callers.splice(0));
  }

  /** Saves what is still in memory. The holds stay, for another replica to go on with. */
  async stop(): Promise<void> {
    await Promise.all([...this.#running.values()].map((deletion) => deletion.end()));
  }

  async #saveAll({ recorder, loss }: Deletion, { metadata }: Crd): Promise<IndexEntry> {
    const { copies } = this.#options;
    // What has gone is saved first, so that an object which has taken a lost one's name counts as the later state.
    const saving = recorder.save();
    const copying = copies
      .earlier(loss.change)
      .then((earlier) => (earlier?.loss === loss.origin.loss ? earlier : undefined));
    let [copy] = await Promise.all([copying.then((earlier) => earlier ?? copies.make(loss, metadata)), saving]);
    await recorder.catchUp();
    if (!(await recorder.continues(copy))) copy = await copies.make(loss, metadata);
    await recorder.save();
    return copy;
  }

  /** Notes the try in the hold, and returns this replica's work on it. That goes on even if no hold can be set. */
  async #join(
    tried: DeleteTry,
    { admitted }: { admitted: boolean },
  ): Promise<{ deletion: Deletion; failure?: unknown }> {
    const { account, log } = this.#options;
    const { name, uid } = tried.crd.metadata;
    const proposed = await this.#propose(tried, admitted);
    const hasObjects = tried.objects !== 0;
    let failure: unknown;
    const held = await account
      .change(name, (hold) => {
        if (!hasObjects && hold.deleting?.uid !== uid) return undefined;
        if (admitted) hold.callers = [];
        return noteTry(hold, proposed, hasObjects && !admitted, this.#options);
      })
      .catch((error: unknown) => {
        failure = error;
        log.warn({ crd: name, problem: causeOf(error) }, 'no hold was set');
      });
    const running = this.#running.get(uid);
    const unheld =
      running && !running.isHeld
        ? noteTry({ crd: name, callers: [], deleting: running.deleting }, proposed, false, this.#options)
        : proposed;
    const deletion = this.#run(name, held ?? unheld, { restarts: true });
    deletion.isHeld = Boolean(held);
    deletion.isAnswered = true;
    this.prompt();
    return { deletion, failure };
  }

  /** The record for a first try. It starts where earlier snapshots end, or at a copy that an earlier try has left. */
  async #propose({ crd, objects, user, settings }: DeleteTry, admitted: boolean): Promise<Deleting> {
    const { store, copies, recent, holdMs } = this.#options;
    const { uid, generation } = crd.metadata;
    // If the index cannot be read, the snapshot says so.
    const [saved, copy] = await Promise.all([
      store.newest((entry) => entry.uid === uid && entry.covers?.goneThrough),
      admitted ? copies.finished(deleteKey(crd.metadata)) : undefined,
    ]).catch(() => []);
    const latest = [recent(), saved?.covers?.goneThrough]
      .flatMap((revision) => (revision ? BigInt(revision) : []))
      .sort((a, b) => Number(b - a))[0];
    const copiedAt = copy?.covers?.writtenThrough;
    const since = copiedAt && latest && BigInt(copiedAt) < latest ? copiedAt : latest?.toString();
    return {
      kind: kindOf(crd),
      uid,
      generation,
      objects,
      user,
      loss: copy?.loss ?? newSnapshotId(new Date()),
      since,
      until: timestamp(Date.now() + holdMs),
      admitted: admitted || undefined,
      dependents: settings.dependents,
      snapshots: settings.snapshots !== 'never',
    };
  }

  /** With `restarts`, one whose recorder has ended is given another chance. */
  #run(crd: string, deleting: Deleting, { restarts }: { restarts: boolean }): Deletion {
    const running = this.#running.get(deleting.uid);
    const isSame = running?.deleting.loss === deleting.loss && running.deleting.generation === deleting.generation;
    if (running && isSame && !(restarts && running.recorder.hasEnded)) {
      running.deleting = { ...deleting, admitted: deleting.admitted || running.deleting.admitted };
      return running;
    }
    void running?.end();
    const deletion: Deletion = new Deletion(this.#options.store, crd, deleting, () => {
      if (!deletion.isHeld) void this.#hold(deletion);
    });
    this.#running.set(deleting.uid, deletion);
    return deletion;
  }

  /** Sets the hold that the delete of an empty CRD did without. Resolves to the failure, if there is one. */
  async #hold(deletion: Deletion): Promise<unknown> {
    try {
      await this.#options.account.change(deletion.crd, (hold) =>
        noteTry(hold, deletion.deleting, false, this.#options),
      );
      deletion.isHeld = true;
      return undefined;
    } catch (error) {
      return error;
    }
  }

  #reconcile(): RoundOutcome {
    const holds = this.#options.account.holds ?? [];
    for (const hold of holds) {
      const deletion = hold.deleting && this.#standBy(hold.crd, hold.deleting);
      if (this.#ending.has(hold.crd)) continue;
      this.#ending.add(hold.crd);
      // Not awaited, so that one CRD whose objects are slow to read keeps no other hold from ending.
      void this.#endWhatIsOver(hold, deletion).finally(() => this.#ending.delete(hold.crd));
    }
    const losses = new Set(holds.map(({ deleting }) => deleting?.loss));
    for (const [uid, deletion] of this.#running) {
      if (!isOver(deletion.deleting) || losses.has(deletion.deleting.loss)) continue;
      this.#running.delete(uid);
      void deletion.end();
    }
    const timed = [
      ...holds.flatMap(({ callers }) => callers),
      ...[...this.#running.values()].map((one) => one.deleting),
    ];
    return { dueAt: Math.min(...timed.map(({ until }) => Date.parse(until))) };
  }

  /** This replica's work on a hold that the watch shows. */
  #standBy(crd: string, deleting: Deleting): Deletion | undefined {
    const running = this.#running.get(deleting.uid);
    // The watch may be behind this replica's own write.
    if (running?.isHeld && running.deleting.until > deleting.until) return undefined;
    const deletion = this.#run(crd, deleting, { restarts: false });
    deletion.isHeld = true;
    if (deletion !== running) deletion.saveSoon();
    return deletion;
  }

  async #endWhatIsOver({ crd, callers, deleting }: Hold, deletion?: Deletion): Promise<void> {
    const { account, log, signal } = this.#options;
    try {
      if (callers.some(isOver)) {
        await account.change(crd, (hold) => {
          hold.callers = hold.callers.filter((caller) => !isOver(caller));
        });
      }
      if (!deletion || !deleting) return;
      const seemsGone = this.#uids !== undefined && this.#uids.get(crd) !== deleting.uid;
      if (!isOver(deleting) && !seemsGone) return;
      await deletion.saveNow();
      const lost = await deletion.lostObjects(signal);
      if (!isOver(deleting) && !lost?.isCrdGone) return;
      await account.change(crd, (hold) => {
        const isSame = hold.deleting?.loss === deleting.loss && hold.deleting.until === deleting.until;
        if (isSame) settle(hold, lost, this.#options);
      });
    } catch (error) {
      log.warn({ crd, problem: causeOf(error) }, 'a hold cannot be ended');
      await pause(RETRY_MS, signal);
    }
  }
}
