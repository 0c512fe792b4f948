/**
 * An answer names objects, and tells whether they fit a schema, so only the API server may ask. By default it presents
 * no credentials to a webhook. It does call whatever path the webhook configuration holds, so the path is the password.
 *
 * The manifests leave `path` out, as they do `caBundle`. A replica writes, say, `/validate/3f9c…` there, and every
 * replica answers the paths that it finds in the configurations and no others. Nothing else is stored, so replicas
 * cannot disagree for long, and a route whose webhook is not installed is not served.
 *
 * When a call fails, the API server shows its URL to the user, and from there it gets into logs. So a path is replaced
 * whenever a replica starts, which ends every outage, and when it has reached its lifetime.
 */
import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { followObject } from '../client/follow.ts';
import { type RoundOutcome, reconcileForever } from '../client/reconcile.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { firstSeen } from '../tls/plan.ts';
import { type ConfigurationKind, readRegistration, WEBHOOK_CONFIGURATIONS } from '../tls/webhook-configurations.ts';
import { messageOf } from '../util/errors.ts';

/** The route of each of the chart's webhooks. */
export const WEBHOOK_ROUTES: Record<string, string> = {
  'crds.crd-keeper.internal': '/validate',
  'deletes.crd-keeper.internal': '/validate',
  'helm-releases.crd-keeper.internal': '/validate/helm-release',
  'namespaces.crd-keeper.internal': '/validate/namespace',
  'storage-record.crd-keeper.internal': '/mutate/storage-record',
  'helm-keep.crd-keeper.internal': '/mutate/helm-keep',
};

/** A replaced path is answered for this share of a lifetime, since each API server hears of the change by itself. */
const GRACE = 1 / 20;

export interface PathOptions {
  api: Api;
  name: string;
  namespace: string;
  lifetimeMs: number;
  log: Logger;
  signal: AbortSignal;
}

export interface WebhookPaths {
  /** Whether a webhook holds this path, or did a moment ago. */
  has(path: string): Promise<boolean>;
  /** Why the API server's calls would not be answered now. */
  notReady(): string | undefined;
}

/** Keeps a secret path in each webhook until the signal aborts. */
export function keepWebhookPaths(options: PathOptions): WebhookPaths {
  const { api, name, log } = options;
  // A signal of our own, because Node warns once a shared one has more than ten listeners.
  const signal = AbortSignal.any([options.signal]);
  const configurations = [new ConfigurationPaths('validating', options), new ConfigurationPaths('mutating', options)];
  const rounds = new EventEmitter();
  let nextRound: Promise<void> | undefined;

  const prompt = reconcileForever({
    async reconcile(round): Promise<RoundOutcome> {
      rounds.emit('start');
      const problems = new Set<string>();
      await Promise.all(
        configurations.map((each) => each.renew(round).catch((error) => problems.add(messageOf(error)))),
      );
      rounds.emit('end');
      const dueAt = problems.size > 0 ? undefined : Math.min(...configurations.map((each) => each.dueAt()));
      return { problems: [...problems], dueAt };
    },
    watch(): void {
      const onError = (error: unknown): void => log.debug({ problem: messageOf(error) }, 'a webhook watch failed');
      for (const collection of Object.values(WEBHOOK_CONFIGURATIONS)) {
        void followObject(api, collection, name, { onValue: prompt, onError, signal });
      }
    },
    onProblem: (problem) => log.warn({ problem }, "cannot keep the webhooks' paths up to date; retrying"),
    signal,
  });

  async function awaitNextRound(): Promise<void> {
    prompt();
    await once(rounds, 'start');
    nextRound = undefined;
    await once(rounds, 'end');
  }

  const isKnown = (path: string): boolean => configurations.some((each) => each.has(path));
  return {
    async has(path): Promise<boolean> {
      if (isKnown(path)) return true;
      // The API server may hear of another replica's write before we do. Callers share a round, so a flood costs little.
      nextRound ??= awaitNextRound();
      await nextRound;
      return isKnown(path);
    },
    notReady: () => configurations.map((each) => each.notReady).find(Boolean),
  };
}

/** The paths in one webhook configuration. It remembers them through an API outage. */
class ConfigurationPaths {
  notReady: string | undefined = "the webhooks' paths have not been read yet";
  readonly #kind: ConfigurationKind;
  readonly #options: PathOptions;
  /** When this replica first saw each path that is registered now. Undefined before it has read any. */
  #since?: Map<string, number>;
  /** Until when each replaced path is answered. */
  #replaced = new Map<string, number>();

  constructor(kind: ConfigurationKind, options: PathOptions) {
    this.#kind = kind;
    this.#options = options;
  }

  has(path: string): boolean {
    return Boolean(this.#since?.has(path)) || Date.now() < (this.#replaced.get(path) ?? 0);
  }

  dueAt(): number {
    return Math.min(...(this.#since?.values() ?? [])) + this.#options.lifetimeMs;
  }

  async renew(signal: AbortSignal): Promise<void> {
    const { api, log } = this.#options;
    let paths: (string | undefined)[] | undefined;
    try {
      await retryConflicts(async () => {
        const { webhooks, patch } = await readRegistration(api, this.#kind, this.#options, signal);
        const ours = webhooks.filter(({ name }) => name in WEBHOOK_ROUTES);
        paths = ours.map(({ path }) => path);
        const planned = ours.map(({ name, path }) => ({ name, path: this.#isDue(path) ? newPath(name) : path }));
        const changed = planned.filter(({ path }) => !paths?.includes(path));
        if (changed.length === 0) return;
        await patch(changed);
        paths = planned.map(({ path }) => path);
        log.debug({ configuration: this.#kind, webhooks: changed.map(({ name }) => name) }, 'wrote new paths');
      });
    } catch (error) {
      // What could not be replaced is answered all the same, and stays due.
      if (paths) this.#since ??= firstSeen(new Map(), present(paths), 0);
      throw error;
    } finally {
      // Only now, so that a starting replica never answers a path from before its start that it can replace.
      if (paths) this.#remember(paths);
    }
  }

  #isDue(path: string | undefined): boolean {
    if (path === undefined || !this.#since) return true;
    return Date.now() - (this.#since.get(path) ?? Date.now()) >= this.#options.lifetimeMs;
  }

  #remember(paths: (string | undefined)[]): void {
    const now = Date.now();
    const gone = [...(this.#since?.keys() ?? [])].filter((path) => !paths.includes(path));
    this.#replaced = new Map([...this.#replaced].filter(([, until]) => now < until));
    for (const path of gone) this.#replaced.set(path, now + this.#options.lifetimeMs * GRACE);
    this.#since = firstSeen(this.#since ?? new Map(), present(paths), now);
    this.notReady = paths.includes(undefined) ? `a ${this.#kind} webhook has no path, and none was written` : undefined;
  }
}

function present(paths: (string | undefined)[]): string[] {
  return paths.filter((path) => path !== undefined);
}

function newPath(webhook: string): string {
  return `${WEBHOOK_ROUTES[webhook]}/${randomBytes(16).toString('hex')}`;
}
