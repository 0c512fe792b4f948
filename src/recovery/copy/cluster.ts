import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { apiPath } from '../../client/paths.ts';
import { findMetadata } from '../../cluster/objects.ts';
import type { BackupManifest, ClusterIdentity } from './format.ts';

/** A cluster has no id of its own. The uid of kube-system is the usual stand-in, since that cannot be deleted. */
export async function identifyCluster(api: Api): Promise<ClusterIdentity> {
  const found = await findMetadata(api, apiPath`/api/v1/namespaces/kube-system`).catch((error: unknown) =>
    hasCode(error, 403) ? undefined : Promise.reject(error),
  );
  // An address may hold a password.
  return { server: new URL(api.server).origin, context: api.context, uid: found?.uid };
}

/** Where a uid is not known, the address has to do. A copy that records no cluster passes. */
export function isFromElsewhere({ cluster }: BackupManifest, here: ClusterIdentity): boolean {
  if (!cluster) return false;
  return cluster.uid && here.uid ? cluster.uid !== here.uid : cluster.server !== here.server;
}

export function describeCluster({ server, context }: ClusterIdentity): string {
  return context ? `${server} (context ${context})` : server;
}
