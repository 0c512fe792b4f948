import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { followObject } from '../client/follow.ts';
import { corePath } from '../client/paths.ts';
import { type ConfigMap, policyTextOf } from '../cluster/policy-source.ts';
import { policyConfigMapName } from '../kube/names.ts';
import { followFile } from '../tls/follow-file.ts';
import { messageOf } from '../util/errors.ts';
import { parsePolicy } from '../verdict/policy/parse.ts';
import { DEFAULT_POLICY, type Policy } from '../verdict/policy/policy.ts';
import type { Metrics } from './metrics.ts';

/** Holds the last good policy, or the default if there has been none. */
export class PolicyKeeper {
  policy: Policy = DEFAULT_POLICY;
  /** Whether the policy's source has been heard from. Until then the default may be the wrong one. */
  settled = false;
  readonly #log: Logger;
  readonly #metrics: Metrics;
  #last?: string;

  constructor(log: Logger, metrics: Metrics) {
    this.#log = log;
    this.#metrics = metrics;
  }

  followConfigMap(api: Api, namespace: string, install: string, signal: AbortSignal): Promise<void> {
    return followObject<ConfigMap>(api, corePath(namespace, 'configmaps'), policyConfigMapName(install), {
      signal,
      onValue: (configMap) => {
        const version = configMap?.metadata.resourceVersion;
        this.#take(`${version}`, () => (configMap ? parsePolicy(policyTextOf(configMap)) : DEFAULT_POLICY), version);
      },
      onError: (error) => {
        if (hasCode(error, 403)) this.#fail(error);
        else this.#log.debug({ problem: messageOf(error) }, 'the policy watch failed');
      },
    });
  }

  followFile(file: string, signal: AbortSignal): void {
    followFile(file, {
      signal,
      onText: (text) => this.#take(text, () => parsePolicy(text)),
      onError: (error) => this.#fail(error),
    });
  }

  #fail(error: unknown): void {
    this.#take(messageOf(error), () => {
      throw error;
    });
  }

  /** `identity` tells a new policy or fault from one that has been logged and counted already. */
  #take(identity: string, read: () => Policy, resourceVersion?: string): void {
    if (identity === this.#last) return;
    this.#last = identity;
    this.settled = true;
    try {
      this.policy = read();
      this.#log.info({ mode: this.policy.mode ?? 'enforce', default: this.policy === DEFAULT_POLICY }, 'policy loaded');
      this.#metrics.policyRead(true, resourceVersion);
    } catch (error) {
      const kept = this.policy === DEFAULT_POLICY ? 'default' : 'last good';
      this.#log.error({ problem: messageOf(error) }, `the policy was not loaded, so the ${kept} one stays in force`);
      this.#metrics.policyRead(false, resourceVersion);
    }
    this.#metrics.modeInForce(this.policy.mode ?? 'enforce');
  }
}
