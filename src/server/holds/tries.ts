/**
 * What the server does before it answers a real delete of a CRD. `recovery/holds/format.ts` describes the holds, and
 * `snapshots/recorder.ts` what is saved.
 *
 * Say that `helm uninstall` tries to delete a CRD with three objects. The try is noted in the CRD's hold, and only then
 * denied, so the API server refuses Helm's next requests, which are for the objects. Nothing is copied. An hour later
 * the delete is approved. That try is noted too, which holds the objects' volumes, and is answered once a copy of the
 * three has been saved. A CRD that has no objects, and has lost none lately, is deleted with nothing written.
 */
import { hasCode } from '../../client/errors.ts';
import type { Crd } from '../../kube/types.ts';
import { type Deleting, holdsAccountName, kindOf } from '../../recovery/holds/format.ts';
import { newSnapshotId } from '../../recovery/snapshots/format.ts';
import type { SnapshotAttempt } from '../../verdict/decide.ts';
import type { Settings } from '../../verdict/policy/policy.ts';
import type { Copies } from '../snapshots/copies.ts';
import type { IndexEntry } from '../snapshots/entries.ts';
import { causeOf } from '../snapshots/store.ts';
import { deleteKey, type OpenDeletion } from './deletion.ts';
import type { Deletions, DeletionsOptions } from './deletions.ts';
import { nextSecond, noteTry } from './lifetime.ts';

export interface DeleteTriesOptions extends DeletionsOptions {
  /** Of the install. */
  name: string;
  deletions: Deletions;
  copies: Copies;
  missingPolicies: ReadonlySet<string>;
  /** The revision of a few minutes ago. */
  recent(): string;
}

/** One real request to delete a CRD. */
export interface DeleteTry {
  crd: Crd;
  /** Undefined if they could not be counted. */
  objects?: number;
  user: string;
  settings: Settings;
}

export class DeleteTries {
  readonly #options: DeleteTriesOptions;

  constructor(options: DeleteTriesOptions) {
    this.#options = options;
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
    if (isEmpty) await deletion.waitFor(() => deletion.recorder.catchUp());
    if (isEmpty && !deletion.isHeld && deletion.departures.count === 0) return undefined;

    const unheld = deletion.isHeld ? undefined : (failure ?? (await this.#options.deletions.hold(deletion)));
    // Without its ServiceAccount, the right to change it, or room in it, no retry would set a hold.
    if (unheld && !hasCode(unheld, 403, 404, 422)) throw new Error(`its hold could not be set: ${causeOf(unheld)}`);
    if (tried.settings.dependents === 'keep') onHold(unheld ? { failure: causeOf(unheld) } : this.#holdInForce());
    if (!deletion.deleting.snapshots) return undefined;
    if (!isEmpty) return deletion.waitFor(() => this.#saveAll(deletion, tried.crd));
    await deletion.waitFor(() => deletion.recorder.saveSeen());
    return deletion.snapshots.at(-1);
  }

  /** Once the delete is approved or admitted, its callers may delete the objects too. */
  async letCallersGo(crd: string): Promise<void> {
    await this.#options.account.change(crd, (hold) => hold.callers.splice(0));
  }

  #holdInForce(): SnapshotAttempt['hold'] {
    const { name, missingPolicies, maxAgeMs } = this.#options;
    const policy = holdsAccountName(name);
    if (missingPolicies.has(policy)) return { failure: `the admission policy ${policy} or its binding is missing` };
    return { until: nextSecond(Date.now() + maxAgeMs) };
  }

  async #saveAll({ recorder, loss }: OpenDeletion, { metadata }: Crd): Promise<IndexEntry> {
    const { copies } = this.#options;
    // What has gone is saved first, so that an object which has taken a lost one's name counts as the later state.
    const saving = recorder.save();
    const copying = copies
      .earlier(loss.change)
      .then((earlier) => (earlier?.loss === loss.origin.loss ? earlier : undefined));
    let [copy] = await Promise.all([copying.then((earlier) => earlier ?? copies.make(loss, metadata)), saving]);
    await recorder.catchUp();
    if (!(await recorder.continues(copy))) copy = await copies.make(loss, metadata);
    await recorder.saveSeen();
    return copy;
  }

  /** Notes the try in the hold, and returns this replica's work on it. That goes on even if no hold can be set. */
  async #join(
    tried: DeleteTry,
    { admitted }: { admitted: boolean },
  ): Promise<{ deletion: OpenDeletion; failure?: unknown }> {
    const { account, deletions, log } = this.#options;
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
    const running = deletions.find(uid);
    const unheld =
      running && !running.isHeld
        ? noteTry({ crd: name, callers: [], deleting: running.deleting }, proposed, false, this.#options)
        : proposed;
    const deletion = deletions.run(name, held ?? unheld, { restarts: true });
    deletion.isHeld = Boolean(held);
    deletion.isAnswered = true;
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
    const [lookBack, savedThrough] = [BigInt(recent()), BigInt(saved?.covers?.goneThrough ?? 0)];
    const unsavedFrom = lookBack > savedThrough ? lookBack : savedThrough;
    const copiedAt = BigInt(copy?.covers?.writtenThrough ?? unsavedFrom);
    return {
      kind: kindOf(crd),
      uid,
      generation,
      objects,
      user,
      loss: copy?.loss ?? newSnapshotId(new Date()),
      since: String(copiedAt < unsavedFrom ? copiedAt : unsavedFrom),
      until: nextSecond(Date.now() + holdMs),
      admitted: admitted || undefined,
      dependents: settings.dependents,
      snapshots: settings.snapshots !== 'never',
    };
  }
}
