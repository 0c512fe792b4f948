import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { MUTATING_WEBHOOKS, subPath, VALIDATING_WEBHOOKS } from '../client/paths.ts';

export const WEBHOOK_CONFIGURATIONS = { validating: VALIDATING_WEBHOOKS, mutating: MUTATING_WEBHOOKS };
export type ConfigurationKind = keyof typeof WEBHOOK_CONFIGURATIONS;

interface Configuration {
  metadata: { resourceVersion: string };
  webhooks?: {
    name: string;
    clientConfig: { service?: { name: string; namespace: string; path?: string }; caBundle?: string };
  }[];
}

/** A webhook's name, and the two fields that the manifests leave to the server. */
export interface RegisteredWebhook {
  name: string;
  /** The caBundle as PEM text. */
  pem?: string;
  path?: string;
}

export interface Registration {
  webhooks: RegisteredWebhook[];
  /** Writes the given fields and nothing else. Rejects with a 409 if the configuration changed since it was read. */
  patch(webhooks: RegisteredWebhook[]): Promise<unknown>;
}

/** The webhooks of an install's configuration that point at its Service: none if there is no such configuration. */
export async function readRegistration(
  api: Api,
  kind: ConfigurationKind,
  { name, namespace }: { name: string; namespace: string },
  signal: AbortSignal,
): Promise<Registration> {
  const path = subPath(WEBHOOK_CONFIGURATIONS[kind], name);
  const found = await ifFound(api.json<Configuration>({ path, signal }));
  return {
    webhooks: (found?.webhooks ?? [])
      .filter(({ clientConfig: { service } }) => service?.name === name && service.namespace === namespace)
      .map(({ name, clientConfig }) => ({
        name,
        pem: Buffer.from(clientConfig.caBundle ?? '', 'base64').toString(),
        path: clientConfig.service?.path,
      })),
    patch: (webhooks) =>
      api.json({
        method: 'PATCH',
        path,
        signal,
        contentType: 'application/strategic-merge-patch+json',
        body: {
          metadata: { resourceVersion: found?.metadata.resourceVersion },
          webhooks: webhooks.map(({ name, pem, path }) => ({
            name,
            clientConfig: { caBundle: pem && Buffer.from(pem).toString('base64'), service: path && { path } },
          })),
        },
      }),
  };
}
