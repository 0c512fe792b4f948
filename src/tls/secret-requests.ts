import type { Api } from '../client/api.ts';
import { ifFound } from '../client/errors.ts';
import { corePath, subPath } from '../client/paths.ts';
import { tlsSecretName } from '../kube/names.ts';

export interface TlsSecret {
  /** The text under a key: empty if the key or the Secret is missing. */
  text(key: string): string;
  /** Sets these keys and keeps the rest. Rejects with a 409 if someone else wrote since the Secret was read. */
  write(texts: Record<string, string>): Promise<unknown>;
}

export async function readTlsSecret(
  api: Api,
  install: { name: string; namespace: string },
  signal: AbortSignal,
): Promise<TlsSecret> {
  const name = tlsSecretName(install.name);
  const secrets = corePath(install.namespace, 'secrets');
  const path = subPath(secrets, name);
  const found = await ifFound(api.json<{ data?: Record<string, string> }>({ path, signal }));
  // Not the chart's instance label, by which a GitOps tool would claim the Secret and prune it.
  const metadata = { name, labels: { 'app.kubernetes.io/managed-by': 'crd-keeper' } };
  return {
    text: (key) => Buffer.from(found?.data?.[key] ?? '', 'base64').toString(),
    write: (stringData) =>
      found
        ? api.json({ method: 'PUT', path, signal, body: { ...found, stringData } })
        : api.json({
            method: 'POST',
            path: secrets,
            signal,
            body: { metadata, type: 'kubernetes.io/tls', stringData },
          }),
  };
}
