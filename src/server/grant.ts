/**
 * RBAC cannot say "custom resources only", and a wildcard would include Secrets. So the chart ships an empty
 * ClusterRole, the grant, and the server keeps it at `list` and `watch` on the resource of each CRD in the cluster.
 *
 * For example, someone creates widgets.example.com. The watch on CRDs prompts a round, which adds `widgets` in
 * `example.com` to the grant, and then asks the API server until its authorizer has seen that. From then on a review of
 * that CRD costs one look-up in a set. A review that comes sooner prompts a round itself, and waits for it.
 *
 * An install with a list in `rbac.apiGroups` has no such role. Nothing is written then, and no review waits.
 */
import { EventEmitter, once } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import pMap, { pMapSkip } from 'p-map';
import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { doubling, poll } from '../client/poll.ts';
import { type RoundOutcome, reconcileForever } from '../client/reconcile.ts';
import { findCrd } from '../cluster/crds.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { isGrantable, readableIn, rulesToRead } from '../cluster/rbac.ts';
import {
  type ClusterRole,
  findGrant,
  followGrant,
  grantName,
  readOwnRules,
  replaceRules,
} from '../cluster/server-rights.ts';
import type { Crd } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import type { KnownCrds } from './known-crds.ts';
import type { Metrics } from './metrics.ts';

/** A stored role is usually in force within 30 ms. After this long, it is taken to be unbound. */
const AUTHORIZER_PATIENCE_MS = 4000;
/** The grant shrinks once no CRD has gone for this long. Its writes are large, and would slow down a burst of deletes. */
const SHRINK_AFTER_MS = 3000;

export interface GrantOptions {
  api: Api;
  name: string;
  namespace: string;
  log: Logger;
  metrics: Metrics;
  crds: KnownCrds;
  signal: AbortSignal;
}

/**
 * Resolves once the server may read the CRD's objects, or has failed to get that right, which the read then reports.
 * Rejects only if the signal aborts.
 */
export type AwaitGrant = (crd: Pick<Crd, 'metadata'>, signal?: AbortSignal) => Promise<void>;

/** Keeps the grant until the signal aborts. */
export function keepGrant(options: GrantOptions): AwaitGrant {
  // A signal of our own, because Node warns once a shared one has more than ten listeners.
  const keeper = new GrantKeeper({ ...options, signal: AbortSignal.any([options.signal]) });
  return (crd, signal) => keeper.awaitGrant(crd.metadata.name, signal);
}

class GrantKeeper {
  readonly #options: GrantOptions;
  readonly #prompt: () => void;
  /** Emits `end` after each round, with the CRDs that reviews had asked it for. */
  readonly #rounds = new EventEmitter().setMaxListeners(0);
  /** The CRDs that reviews have asked for since the last round began. */
  #asked = new Set<string>();
  /** The CRDs that are in the grant, and that the authorizer has confirmed. */
  #inForce = new Set<string>();
  /** Whether the last round found that this install has no grant. */
  #unused = false;
  #shrinking?: NodeJS.Timeout;

  constructor(options: GrantOptions) {
    const { api, name, log, crds, signal } = options;
    this.#options = options;
    const onValue = (grant?: ClusterRole): void => this.#grantChanged(grant);
    const onError = (error: unknown): void => log.debug({ problem: messageOf(error) }, 'the watch on the grant failed');
    this.#prompt = reconcileForever({
      reconcile: (round) => this.#reconcile(round),
      watch: () => void followGrant(api, name, { onValue, onError, signal }),
      onProblem: (problem) =>
        log.warn({ role: grantName(name), problem }, 'cannot keep the grant up to date; retrying'),
      signal,
    });
    crds.onChange(() => this.#unused || this.#crdsChanged());
  }

  async awaitGrant(crdName: string, signal?: AbortSignal): Promise<void> {
    if (this.#unused || this.#inForce.has(crdName) || !isGrantable(crdName)) return;
    this.#asked.add(crdName);
    this.#prompt();
    // A round that was under way may end first. It either has the CRD in force already, or is not the one to wait for.
    while (!this.#inForce.has(crdName)) {
      const [answered] = await once(this.#rounds, 'end', { signal }).catch(() => {
        throw new Error(`the permission to list ${crdName} is missing (it was not granted in time)`);
      });
      if (answered.has(crdName)) return;
    }
  }

  #crdsChanged(): void {
    const crds = [...(this.#options.crds.uids?.keys() ?? [])];
    clearTimeout(this.#shrinking);
    if (crds.some((name) => !this.#inForce.has(name) && isGrantable(name))) this.#prompt();
    else this.#shrinking = setTimeout(this.#prompt, SHRINK_AFTER_MS).unref();
  }

  #grantChanged(grant?: ClusterRole): void {
    const granted = readableIn(grant?.rules ?? []);
    this.#inForce = new Set([...this.#inForce].filter((name) => granted.has(name)));
    if (!grant && this.#unused) return;
    this.#unused = false;
    this.#prompt();
  }

  async #reconcile(signal: AbortSignal): Promise<RoundOutcome> {
    const asked = this.#asked;
    this.#asked = new Set();
    const problems: string[] = [];
    try {
      const granted = await retryConflicts(() => this.#update(asked, signal));
      this.#unused = !granted;
      if (granted) await this.#confirm(granted, signal);
    } catch (error) {
      problems.push(messageOf(error));
    }
    this.#options.metrics.grantCurrent(problems.length === 0);
    this.#rounds.emit('end', asked);
    return { problems };
  }

  /** Returns the CRDs that the grant now covers, or undefined if there is no grant. */
  async #update(asked: Set<string>, signal: AbortSignal): Promise<string[] | undefined> {
    const { api, name, log } = this.#options;
    const grant = await findGrant(api, name, signal);
    if (!grant) return undefined;
    const crds = this.#options.crds.uids?.keys();
    const present = new Set([...(crds ?? []), ...asked].filter(isGrantable));
    const others = [...readableIn(grant.rules ?? [])].filter((crd) => isGrantable(crd) && !present.has(crd));
    const wanted = [...present, ...(crds ? await this.#stillThere(others, signal) : others)];
    const rules = rulesToRead(wanted);
    if (!isDeepStrictEqual(rules, grant.rules ?? [])) {
      await replaceRules(api, grant, rules, signal);
      log.info({ role: grantName(name), crds: wanted.length }, 'wrote the grant');
    }
    return wanted;
  }

  /** Another replica may know of a CRD before our watch does, so a right is given up only after a fresh look. */
  #stillThere(crdNames: string[], signal: AbortSignal): Promise<string[]> {
    const look = async (name: string): Promise<string | typeof pMapSkip> =>
      (await findCrd(this.#options.api, name, signal)) ? name : pMapSkip;
    return pMap(crdNames, look, { concurrency: 4 });
  }

  async #confirm(granted: string[], signal: AbortSignal): Promise<void> {
    const { api, name, namespace } = this.#options;
    for await (const _ of poll({ everyMs: doubling(10), patienceMs: AUTHORIZER_PATIENCE_MS, signal })) {
      const readable = readableIn(await readOwnRules(api, namespace, signal));
      this.#inForce = new Set(granted.filter((crd) => readable.has(crd)));
      if (this.#inForce.size === granted.length) return;
    }
    throw new Error(`the role is not in force: is the ClusterRoleBinding ${grantName(name)} missing?`);
  }
}
