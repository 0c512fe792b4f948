import type { Api } from '../../client/api.ts';
import { hasCode } from '../../client/errors.ts';
import { findInstall } from '../../cluster/install.ts';
import { DEFAULT_NAMESPACE } from '../../kube/names.ts';
import { listSnapshots, type StoredSnapshot } from './list.ts';

export interface SnapshotFlags {
  namespace?: string;
  snapshot?: string;
}

export interface FoundSnapshots {
  namespace: string;
  /** Newest first. */
  snapshots: StoredSnapshot[];
}

/** The snapshots that the arguments select. Throws if they name one that is not there. */
export async function findSnapshots(api: Api, crd: string | undefined, flags: SnapshotFlags): Promise<FoundSnapshots> {
  // Other namespaces are never searched, because whoever can write a Secret there could plant a snapshot.
  const namespace = flags.namespace ?? (await installNamespace(api));
  const all = await listSnapshots(api, namespace).catch((error: unknown) => {
    if (!hasCode(error, 403)) throw error;
    throw new Error(`reading snapshots takes the permission to list and get Secrets in ${namespace}: ${error.message}`);
  });
  const named = all.filter(({ id }) => flags.snapshot === undefined || id === flags.snapshot);
  const snapshots = named.filter((snapshot) => crd === undefined || snapshot.crd === crd);
  if (flags.snapshot !== undefined && snapshots.length === 0) {
    throw new Error(
      named[0]
        ? `the snapshot ${flags.snapshot} is of ${named[0].crd}, not of ${crd}`
        : `the namespace ${namespace} has no snapshot ${flags.snapshot}; it may have expired ("crd-keeper snapshots" lists them)`,
    );
  }
  return { namespace, snapshots };
}

/** Those that can be used, newest first. Throws if there is none. */
export function completeOnes(
  { namespace, snapshots }: FoundSnapshots,
  crd?: string,
): [StoredSnapshot, ...StoredSnapshot[]] {
  const [newest, ...older] = snapshots.filter(({ contents }) => contents);
  if (newest) return [newest, ...older];
  if (snapshots[0]) throw new Error(incompleteNote(snapshots[0]));
  throw new Error(
    `the namespace ${namespace} has no snapshot of ${crd} (the name is PLURAL.GROUP; "crd-keeper snapshots" lists them all)`,
  );
}

export function incompleteNote({ id }: StoredSnapshot): string {
  return `the snapshot ${id} is incomplete: it is still being written, was cut short, or has lost a Secret`;
}

export async function installNamespace(api: Api): Promise<string> {
  const install = await findInstall(api).catch((error) => (hasCode(error, 403) ? undefined : Promise.reject(error)));
  return install?.namespace ?? DEFAULT_NAMESPACE;
}
