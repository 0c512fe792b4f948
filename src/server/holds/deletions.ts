/**
 * Every replica follows the holds, and runs an `OpenDeletion` for each delete that has been tried in the last minute, so
 * nothing depends on the replica that answered. When the CRD has gone or the minute is over, any of them works out
 * whether objects were lost, and ends the hold or makes it last. Start at `tries.ts`.
 */
import type { Logger } from 'pino';
import { pause } from '../../client/poll.ts';
import { type RoundOutcome, reconcileForever } from '../../client/reconcile.ts';
import type { Deleting } from '../../recovery/holds/format.ts';
import type { KnownCrds } from '../known-crds.ts';
import { causeOf, type SnapshotStore } from '../snapshots/store.ts';
import type { HoldsAccount } from './account.ts';
import { OpenDeletion } from './deletion.ts';
import { type HoldDurations, isOver, noteTry, settle } from './lifetime.ts';

const RETRY_MS = 5000;

export interface DeletionsOptions extends HoldDurations {
  store: SnapshotStore;
  account: HoldsAccount;
  /** While they are not known, a hold still ends after its minute. */
  crds: KnownCrds;
  log: Logger;
  signal: AbortSignal;
}

export class Deletions {
  readonly #prompt: () => void;
  readonly #options: DeletionsOptions;
  /** By the CRD's uid. */
  readonly #running = new Map<string | undefined, OpenDeletion>();
  /** The parts of holds that are being ended, as `CRD/PART`. */
  readonly #ending = new Set<string>();

  constructor(options: DeletionsOptions) {
    this.#options = options;
    this.#prompt = reconcileForever({
      reconcile: async () => this.#reconcile(),
      onProblem: (problem) => options.log.warn({ problem }, 'a hold cannot be ended'),
      signal: options.signal,
    });
    options.crds.onChange(() => this.#running.size > 0 && this.#prompt());
  }

  /** Call it when the holds have changed. A CRD may be gone in a moment, so its watch does not wait for a round. */
  follow(): void {
    for (const { crd, deleting } of this.#options.account.holds ?? []) if (deleting) this.#standBy(crd, deleting);
    this.#prompt();
  }

  find(uid?: string): OpenDeletion | undefined {
    return this.#running.get(uid);
  }

  /** Saves what is still in memory. The holds stay, for another replica to go on with. */
  async stop(): Promise<void> {
    await Promise.all([...this.#running.values()].map((deletion) => deletion.end()));
  }

  /** The work on this record, begun if need be. With `restarts`, one whose recorder has ended is given another chance. */
  run(crd: string, deleting: Deleting, { restarts }: { restarts: boolean }): OpenDeletion {
    const running = this.#running.get(deleting.uid);
    const isSame = running?.deleting.loss === deleting.loss && running.deleting.generation === deleting.generation;
    if (running && isSame && !(restarts && running.recorder.hasEnded)) {
      running.deleting = { ...deleting, admitted: deleting.admitted || running.deleting.admitted };
      return running;
    }
    void running?.end();
    const deletion: OpenDeletion = new OpenDeletion(this.#options.store, crd, deleting, () => {
      if (!deletion.isHeld) void this.hold(deletion);
    });
    this.#running.set(deleting.uid, deletion);
    this.#prompt();
    return deletion;
  }

  /** Sets the hold that the delete of an empty CRD did without. Resolves to the failure, if there is one. */
  async hold(deletion: OpenDeletion): Promise<unknown> {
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
    const wasBusy = this.#ending.size > 0;
    // Nothing is awaited, so objects that are slow to read hold up neither other CRDs nor their own CRD's callers.
    for (const { crd, callers, deleting } of holds) {
      if (callers.some(isOver)) void this.#end(crd, 'callers', () => this.#dropExpiredCallers(crd));
      const deletion = deleting && this.#standBy(crd, deleting);
      if (deletion) void this.#end(crd, 'deleting', () => this.#settleIfOver(deletion, deleting));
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
    return { dueAt: wasBusy ? Date.now() : Math.min(...timed.map(({ until }) => Date.parse(until))) };
  }

  /** This replica's work on a hold that the watch shows. */
  #standBy(crd: string, deleting: Deleting): OpenDeletion | undefined {
    const running = this.#running.get(deleting.uid);
    // The watch may be behind this replica's own write.
    if (running?.isHeld && running.deleting.until > deleting.until) return undefined;
    const deletion = this.run(crd, deleting, { restarts: false });
    deletion.isHeld = true;
    if (deletion !== running) deletion.saveSoon();
    return deletion;
  }

  /** Does nothing while an earlier round is still at work on this part of the hold. */
  async #end(crd: string, part: 'callers' | 'deleting', work: () => Promise<void>): Promise<void> {
    const { log, signal } = this.#options;
    const key = `${crd}/${part}`;
    if (this.#ending.has(key)) return;
    this.#ending.add(key);
    try {
      await work();
    } catch (error) {
      log.warn({ crd, problem: causeOf(error) }, 'a hold cannot be ended');
      await pause(RETRY_MS, signal);
    }
    this.#ending.delete(key);
  }

  #dropExpiredCallers(crd: string): Promise<void> {
    return this.#options.account.change(crd, (hold) => {
      hold.callers = hold.callers.filter((caller) => !isOver(caller));
    });
  }

  async #settleIfOver(deletion: OpenDeletion, deleting: Deleting): Promise<void> {
    const { account, crds, signal } = this.#options;
    const seemsGone = crds.uids !== undefined && crds.uids.get(deletion.crd) !== deleting.uid;
    if (!isOver(deleting) && !seemsGone) return;
    await deletion.saveNow();
    const lost = await deletion.lostObjects(signal);
    if (!isOver(deleting) && !lost?.isCrdGone) return;
    await account.change(deletion.crd, (hold) => {
      const isSame = hold.deleting?.loss === deleting.loss && hold.deleting.until === deleting.until;
      if (isSame) settle(hold, lost, this.#options);
    });
  }
}
