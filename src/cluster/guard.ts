import type { Api } from '../client/api.ts';
import { hasCode } from '../client/errors.ts';
import { DEFAULT_NAME, DEFAULT_NAMESPACE, policyConfigMapName } from '../kube/names.ts';
import { messageOf } from '../util/errors.ts';
import { parsePolicy } from '../verdict/policy/parse.ts';
import type { Policy } from '../verdict/policy/policy.ts';
import { findInstall, type Install } from './install.ts';
import { readPolicyText } from './policy-source.ts';

/** What can be learnt about the webhook in a cluster. */
export interface Guard {
  /** `unknown`: webhook configurations may not be listed. */
  install: Install | 'absent' | 'unknown';
  /** The install's, or the defaults if none was found. What it stored may have outlived its webhooks. */
  name: string;
  namespace: string;
  /** The policy's ConfigMap, as `namespace/name`. */
  configMap: string;
  policy?: Policy;
  /** Why there is no `policy`. */
  problem?: { kind: 'absent' | 'forbidden' | 'invalid'; text: string };
}

export async function findGuard(api: Api): Promise<Guard> {
  const install = await findInstall(api).then(
    (found) => found ?? ('absent' as const),
    (error) => (hasCode(error, 403) ? ('unknown' as const) : Promise.reject(error)),
  );
  const { name, namespace } =
    typeof install === 'object' ? install : { name: DEFAULT_NAME, namespace: DEFAULT_NAMESPACE };
  const configMap = `${namespace}/${policyConfigMapName(name)}`;
  const failed = (kind: 'absent' | 'forbidden' | 'invalid', cause: string): Guard => {
    return { install, name, namespace, configMap, problem: { kind, text: `ConfigMap ${configMap} ${cause}` } };
  };
  try {
    const text = await readPolicyText(api, namespace, name);
    return text === undefined
      ? failed('absent', 'does not exist')
      : { install, name, namespace, configMap, policy: parsePolicy(text) };
  } catch (error) {
    if (hasCode(error, 403)) return failed('forbidden', 'may not be read');
    if (/^invalid policy|has no key/.test(messageOf(error)))
      return failed('invalid', `is unusable (${messageOf(error)})`);
    throw error;
  }
}
