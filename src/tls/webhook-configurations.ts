import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { MUTATING_WEBHOOKS, subPath, VALIDATING_WEBHOOKS } from '../client/paths.ts';

export const WEBHOOK_CONFIGURATIONS = { validating: VALIDATING_WEBHOOKS, mutating: MUTATING_WEBHOOKS };
export type ConfigurationKind = keyof typeof WEBHOOK_CONFIGURATIONS;

interface Configuration {
  metadata: { resourceVersion: string };
  webhooks?: { name: string; clientConfig: { service?: { name: string; namespace: string }; caBundle?: string } }[];
}

/** A webhook's name, and its caBundle as PEM text. */
export interface CaBundle {
  webhook: string;
  pem: string;
}

export interface Registration {
  bundles: CaBundle[];
  /** Writes these caBundles and nothing else. Rejects with a 409 if the configuration changed since it was read. */
  patch(bundles: CaBundle[]): Promise<unknown>;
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
    bundles: (found?.webhooks ?? [])
      .filter(({ clientConfig: { service } }) => service?.name === name && service.namespace === namespace)
      .map((webhook) => ({
        webhook: webhook.name,
        pem: Buffer.from(webhook.clientConfig.caBundle ?? '', 'base64').toString(),
      })),
    patch: (bundles) =>
      api.json({
        method: 'PATCH',
        path,
        signal,
        contentType: 'application/strategic-merge-patch+json',
        body: {
          metadata: { resourceVersion: found?.metadata.resourceVersion },
          webhooks: bundles.map(({ webhook, pem }) => ({
            name: webhook,
            clientConfig: { caBundle: Buffer.from(pem).toString('base64') },
          })),
        },
      }),
  };
}
