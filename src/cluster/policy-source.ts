import { POLICY_KEY, policyConfigMapName } from '../kube/names.ts';
import type { ObjectMeta } from '../kube/types.ts';
import type { Api } from './api.ts';
import { ifFound } from './errors.ts';
import { corePath, subPath } from './paths.ts';

export interface ConfigMap {
  metadata: ObjectMeta;
  data?: Record<string, string>;
}

export function policyTextOf({ metadata, data }: ConfigMap): string {
  const text = data?.[POLICY_KEY];
  if (text === undefined) throw new Error(`ConfigMap ${metadata.namespace}/${metadata.name} has no key ${POLICY_KEY}`);
  return text;
}

/** The policy text of the install called `name`, or undefined if it has no ConfigMap. */
export async function readPolicyText(api: Api, namespace: string, name: string): Promise<string | undefined> {
  const path = subPath(corePath(namespace, 'configmaps'), policyConfigMapName(name));
  const configMap = await ifFound(api.json<ConfigMap>({ path }));
  return configMap && policyTextOf(configMap);
}
