import type { Api } from '../client/api.ts';
import { apiPath } from '../client/paths.ts';
import { type RoundOutcome, reconcileForever } from '../client/reconcile.ts';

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

/** Keeps the minor version up to date in the background, so that no review waits for it. It is undefined until read. */
export function followServerVersion(api: Api, signal: AbortSignal): () => number | undefined {
  let minor: number | undefined;
  const reconcile = async (round: AbortSignal): Promise<RoundOutcome> => {
    ({ minor } = await serverVersion(api, round));
    return {};
  };
  // The server's other loops report an API server that does not answer.
  reconcileForever({ reconcile, onProblem: () => {}, signal });
  return () => minor;
}
