import { LRUCache } from 'lru-cache';
import { hasCode } from '../client/errors.ts';
import { limitRequests } from '../client/limit.ts';
import { byDeadline } from '../client/poll.ts';
import { namesNeverAccepted } from '../kube/crd.ts';
import { clip, oneLine } from '../kube/text.ts';
import { STILL_BEING_MADE } from '../rules/snapshot-failed.ts';
import { type Decision, needsSnapshot, type SnapshotAttempt } from '../verdict/decide.ts';
import { deletionProtection, type Settings } from '../verdict/policy/policy.ts';
import type { Call } from './call.ts';
import { HoldsAccount } from './holds/account.ts';
import { deleteKey } from './holds/deletion.ts';
import { Deletions } from './holds/deletions.ts';
import { expireForever } from './holds/expiry.ts';
import { DeleteTries, type DeleteTry } from './holds/tries.ts';
import type { KnownCrds } from './known-crds.ts';
import type { Metrics } from './metrics.ts';
import { Copies } from './snapshots/copies.ts';
import type { IndexEntry } from './snapshots/entries.ts';
import { sampleRevisions } from './snapshots/recent.ts';
import { causeOf, SnapshotStore, type StoreOptions } from './snapshots/store.ts';
import { isWorthSaving, saveBeforeUpdate, updateKey } from './snapshots/updates.ts';

/** Left of a call's time for the hold of a denial, and the answer. */
const MARGIN_MS = 200;
/** How long a stopping server waits for the snapshots that are under way. */
const DRAIN_MS = 10_000;
/** More would only slow the API server down, and keep this replica from accepting its calls. */
const REQUESTS_AT_ONCE = 16;
/** In a burst, a call waits about this long to be accepted for each one before it, while the API server's clock runs. */
const QUEUED_MS = 25;
/** An update stays in memory until its snapshot is done. */
const MAX_WAITING_BYTES = 32 * 2 ** 20;

export interface SafeguardsOptions extends StoreOptions {
  holdMs: number;
  crds: KnownCrds;
  /** The install's admission policies that are not in force. */
  missingPolicies: ReadonlySet<string>;
  metrics: StoreOptions['metrics'] & Pick<Metrics, 'holdsInForce'>;
}

/** Holds and snapshots, as a review of a real change needs them. Nothing here rejects, or outlasts the call. */
export class Safeguards {
  readonly #options: SafeguardsOptions;
  readonly #store: SnapshotStore;
  readonly #copies: Copies;
  readonly #deletions: Deletions;
  readonly #tries: DeleteTries;
  /** By change: why its last snapshot failed, perhaps after the request had ended. */
  readonly #failures = new LRUCache<string, string>({ max: 1000, ttl: 10 * 60_000 });
  readonly #underWay = new Set<Promise<unknown>>();
  #waitingBytes = 0;

  constructor(options: SafeguardsOptions) {
    const { api, metrics, maxAgeMs, signal } = options;
    const store = new SnapshotStore({ ...options, api: limitRequests(api, REQUESTS_AT_ONCE) });
    const copies = new Copies(store, maxAgeMs);
    const account = new HoldsAccount(api, options);
    this.#options = options;
    this.#store = store;
    this.#copies = copies;
    const deletions = new Deletions({ ...options, store, account });
    this.#deletions = deletions;
    this.#tries = new DeleteTries({
      ...options,
      store,
      account,
      deletions,
      copies,
      recent: sampleRevisions(api, signal),
    });
    account.follow(() => {
      metrics.holdsInForce(account.holds ?? []);
      deletions.follow();
    }, signal);
    expireForever({ ...options, store, account });
  }

  /** For a change that is about to be admitted. Undefined if it costs nothing. */
  async beforeAdmission(
    draft: Decision,
    settings: Settings,
    call: Call<unknown>,
  ): Promise<SnapshotAttempt | undefined> {
    const { change } = draft;
    if (change.type === 'update') {
      if (draft.setsApproval?.startsWith('delete.')) {
        await this.#inTime(this.#tries.letCallersGo(change.before.metadata.name), call);
      }
      if (settings.snapshots === 'never' || !isWorthSaving(draft, change)) return undefined;
      const { bytes } = call;
      if (this.#waitingBytes + bytes > MAX_WAITING_BYTES) {
        return { failure: 'too many snapshots are waiting', retry: true };
      }
      this.#waitingBytes += bytes;
      const saving = saveBeforeUpdate({ store: this.#store, copies: this.#copies }, draft, change, userOf(call));
      const counted = saving.finally(() => (this.#waitingBytes -= bytes));
      return this.#attempt(updateKey(change), counted, draft, settings, call);
    }
    const tried = deleteTry(draft, settings, call);
    if (!tried) return undefined;
    let hold: SnapshotAttempt['hold'];
    const saving = this.#tries.beforeAdmission(tried, (held) => (hold = held));
    if (settings.snapshots !== 'never') {
      return { ...(await this.#attempt(deleteKey(change.before.metadata), saving, draft, settings, call)), hold };
    }
    await this.#inTime(saving, call);
    return { hold };
  }

  async afterDenial(decision: Decision, settings: Settings, call: Call<unknown>): Promise<void> {
    const tried = decision.change.type === 'delete' && deleteTry(decision, settings, call);
    if (tried) await this.#inTime(this.#tries.afterDenial(tried), call);
  }

  async stop(): Promise<void> {
    await byDeadline(
      Promise.allSettled(this.#underWay).then(() => this.#deletions.stop()),
      Date.now() + DRAIN_MS,
    );
  }

  /** A snapshot that takes longer than the call goes on, and a retry builds on it. */
  async #attempt(
    key: string,
    saving: Promise<IndexEntry | undefined>,
    draft: Decision,
    settings: Settings,
    call: Call<unknown>,
  ): Promise<SnapshotAttempt> {
    const { change } = draft;
    const earlierFailure = this.#failures.get(key);
    const about = {
      crd: change.before.metadata.name,
      operation: change.type,
      reason: 'admitted',
      user: userOf(call),
    } as const;
    const attempt = saving.then(
      (entry): SnapshotAttempt => {
        this.#failures.delete(key);
        return { id: entry?.id };
      },
      (error: unknown): SnapshotAttempt => {
        const failure = this.#store.failed(about, error);
        this.#failures.set(key, failure);
        const isCompacted = hasCode(error, 410) && !earlierFailure;
        return isCompacted ? { failure: 'etcd was compacted meanwhile', retry: true } : { failure };
      },
    );
    // A late answer refuses the change. Answering early is no better for one that is denied without its snapshot.
    const earlyMs = needsSnapshot(draft, settings) ? 0 : this.#timeQueued(call);
    this.#underWay.add(attempt);
    void attempt.then(() => this.#underWay.delete(attempt));
    const result = await byDeadline(attempt, call.deadline - MARGIN_MS - earlyMs);
    if (result) return result;
    // Or else a client would be told to try again for ever, for a snapshot that always fails after its request has ended.
    if (earlierFailure) return { failure: earlierFailure };
    const progress =
      this.#copies.progressOf(key) ?? this.#deletions.find(change.before.metadata.uid)?.recorder.progress;
    return { failure: `${STILL_BEING_MADE}${progress ? ` (${progress})` : ''}`, retry: true };
  }

  /** An estimate of how much of the API server's timeout had passed before the call was accepted. */
  #timeQueued({ deadline }: Call<unknown>): number {
    return Math.min(QUEUED_MS * this.#underWay.size, (deadline - Date.now()) / 2);
  }

  async #inTime(work: Promise<unknown>, { deadline }: Call<unknown>): Promise<void> {
    const logged = work.catch((error) => this.#options.log.warn({ problem: causeOf(error) }, 'a hold was not changed'));
    await byDeadline(logged, deadline);
  }
}

/** Undefined if the delete cannot cost anything, or the policy does not care. */
function deleteTry({ change, report }: Decision, settings: Settings, call: Call<unknown>): DeleteTry | undefined {
  const crd = change.before;
  if (crd.metadata.deletionTimestamp || namesNeverAccepted(crd) || deletionProtection(settings) === 'none')
    return undefined;
  return { crd, objects: report.total, user: userOf(call), settings };
}

function userOf({ request }: Call<unknown>): string {
  return clip(oneLine(request.userInfo.username ?? 'unknown'), 1000);
}
