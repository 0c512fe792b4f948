import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { corePath, subPath } from '../client/paths.ts';
import { decodeText } from '../kube/documents/decode.ts';
import { POLICY_KEY, policyConfigMapName } from '../kube/names.ts';
import type { ObjectMeta } from '../kube/types.ts';

export interface ConfigMap {
  metadata: ObjectMeta;
  data?: Record<string, string>;
  binaryData?: Record<string, string>;
}

export function policyTextOf({ metadata, data, binaryData }: ConfigMap): string {
  // `kubectl create configmap --from-file` puts a UTF-16 file in binaryData.
  const bytes = binaryData?.[POLICY_KEY];
  const text = bytes === undefined ? data?.[POLICY_KEY] : decodeText(Buffer.from(bytes, 'base64'));
  if (text === undefined) throw new Error(`ConfigMap ${metadata.namespace}/${metadata.name} has no key ${POLICY_KEY}`);
  return text;
}

/** The policy text of the install called `name`, or undefined if it has no ConfigMap. */
export async function readPolicyText(api: Api, namespace: string, name: string): Promise<string | undefined> {
  const path = subPath(corePath(namespace, 'configmaps'), policyConfigMapName(name));
  const configMap = await ifFound(api.json<ConfigMap>({ path }));
  return configMap && policyTextOf(configMap);
}
