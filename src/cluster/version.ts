import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';

export interface ServerVersion {
  /** Such as `v1.32.3-eks-4711`. */
  gitVersion: string;
  /** The release whose behaviour the API server has: 32 for Kubernetes 1.32. */
  minor: number;
}

/** Every authenticated user may ask. */
export async function serverVersion(api: Api, signal?: AbortSignal): Promise<ServerVersion> {
  const info = await api.json<{ gitVersion: string; minor: string; emulationMinor?: string }>({
    path: apiPath`/version`,
    signal,
  });
  // Managed clusters write "32+", and some builds leave the field empty.
  const minor = Number.parseInt(info.emulationMinor || info.minor || (info.gitVersion.split('.')[1] ?? ''), 10);
  if (Number.isNaN(minor)) throw new Error(`the API server's version ${JSON.stringify(info.gitVersion)} is not known`);
  return { gitVersion: info.gitVersion, minor };
}

const REFRESH_MS = 60_000;
const RETRY_MS = 1000;

/** Keeps the minor version up to date in the background, so that no review waits for it. It is undefined until read. */
export function followServerVersion(api: Api, signal: AbortSignal): () => number | undefined {
  let minor: number | undefined;
  const refresh = async (): Promise<void> => {
    const version = await serverVersion(api, signal).catch(() => undefined);
    minor = version?.minor ?? minor;
    if (!signal.aborted) setTimeout(refresh, version ? REFRESH_MS : RETRY_MS).unref();
  };
  void refresh();
  return () => minor;
}
