import type { Api } from '../../client/api.ts';
import { ifFound } from '../../client/errors.ts';
import { listPages, METADATA } from '../../client/list.ts';
import { type ApiPath, corePath, subPath } from '../../client/paths.ts';
import type { ConfigMap } from '../../cluster/policy-source.ts';
import type { KubeObject, ObjectMeta } from '../../kube/types.ts';

export interface PartSecret {
  metadata: ObjectMeta;
  type: string;
  immutable?: boolean;
  /** Base64. */
  data?: Record<string, string>;
}

function secretPath(namespace: string, name: string): ApiPath {
  return subPath(corePath(namespace, 'secrets'), name);
}

export async function createSecret(api: Api, namespace: string, secret: PartSecret): Promise<void> {
  await api.text({ method: 'POST', path: corePath(namespace, 'secrets'), body: secret, accept: METADATA });
}

export function readSecret(api: Api, namespace: string, name: string): Promise<PartSecret> {
  return api.json({ path: secretPath(namespace, name) });
}

export async function deleteSecret(api: Api, namespace: string, name: string): Promise<void> {
  await ifFound(api.text({ method: 'DELETE', path: secretPath(namespace, name) }));
}

/** Asks with a dry run of a delete, because the server has no right to read Secrets. */
export async function secretExists(api: Api, namespace: string, name: string): Promise<boolean> {
  const request = api.text({ method: 'DELETE', path: secretPath(namespace, name), query: { dryRun: 'All' } });
  return (await ifFound(request)) !== undefined;
}

export async function listSecretMetadata(api: Api, namespace: string, labelSelector: string): Promise<ObjectMeta[]> {
  const found: ObjectMeta[] = [];
  const options = { metadataOnly: true, query: { labelSelector } };
  for await (const { objects } of listPages<KubeObject>(api, corePath(namespace, 'secrets'), options)) {
    found.push(...objects.map(({ metadata }) => metadata));
  }
  return found;
}

export function findConfigMap(api: Api, namespace: string, name: string): Promise<ConfigMap | undefined> {
  return ifFound(api.json<ConfigMap>({ path: subPath(corePath(namespace, 'configmaps'), name) }));
}

/** Creates it if it has no resourceVersion. Rejects with a 409 if someone else wrote first. */
export async function writeConfigMap(api: Api, namespace: string, configMap: ConfigMap): Promise<void> {
  const { name, resourceVersion } = configMap.metadata;
  const all = corePath(namespace, 'configmaps');
  const request = { body: configMap, accept: METADATA };
  await api.text(
    resourceVersion
      ? { ...request, method: 'PUT', path: subPath(all, name) }
      : { ...request, method: 'POST', path: all },
  );
}
