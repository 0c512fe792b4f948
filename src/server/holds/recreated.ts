import type { Api } from '../../client/api.ts';
import { findCrd } from '../../cluster/crds.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import type { KubeObject } from '../../kube/types.ts';
import { fingerprint, type IndexEntry } from '../snapshots/entries.ts';

/**
 * Whether a lost object exists again under a new uid, as when Git has applied it again. It may then be using a volume
 * that still names the lost one as its owner. Where the snapshots do not say which objects were lost, any object counts.
 */
export async function isRecreated(
  api: Api,
  crdName: string,
  snapshots: IndexEntry[],
  signal: AbortSignal,
): Promise<boolean> {
  const crd = await findCrd(api, crdName, signal);
  if (!crd || crd.metadata.deletionTimestamp) return false;
  const isKnown = snapshots.length > 0 && snapshots.every(({ covers }) => covers?.fingerprints);
  const saved = new Set(snapshots.flatMap(({ covers }) => covers?.fingerprints ?? []));
  const nameIn = (print: string): string | undefined => print.split(':')[0];
  const names = new Set([...saved].map(nameIn));
  const isBack = ({ metadata }: KubeObject): boolean => {
    const print = fingerprint(metadata);
    return !metadata.deletionTimestamp && (!isKnown || (names.has(nameIn(print)) && !saved.has(print)));
  };
  for await (const { objects } of clusterSource(api).pages(crd, { metadataOnly: true }, signal)) {
    if (objects.some(isBack)) return true;
  }
  return false;
}
