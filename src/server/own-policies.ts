import type { Logger } from 'pino';
import type { Api } from '../client/api.ts';
import { followEnforced, limitsName } from '../cluster/server-rights.ts';
import { holdsAccountName } from '../recovery/holds/format.ts';
import type { Metrics } from './metrics.ts';

export interface OwnPoliciesOptions {
  api: Api;
  name: string;
  log: Logger;
  metrics: Pick<Metrics, 'policiesPresent'>;
  signal: AbortSignal;
}

/** Reports when one of the install's admission policies goes missing. Returns the names of those that are. */
export function followOwnPolicies({ api, name, log, metrics, signal }: OwnPoliciesOptions): ReadonlySet<string> {
  const consequences = {
    [limitsName(name)]: "only RBAC limits the server's writes",
    [holdsAccountName(name)]: 'no hold keeps anything',
  };
  const missing = new Set<string>();
  for (const [policy, consequence] of Object.entries(consequences)) {
    const report = (isEnforced: boolean): void => {
      if (isEnforced) missing.delete(policy);
      else if (!missing.has(policy)) {
        missing.add(policy);
        const advice = `so ${consequence}; apply the chart's manifests again`;
        log.warn({ policy }, `the ValidatingAdmissionPolicy or its binding is missing, ${advice}`);
      }
      metrics.policiesPresent(missing.size === 0);
    };
    followEnforced(api, policy, report, signal);
  }
  return missing;
}
