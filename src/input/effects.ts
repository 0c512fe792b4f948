import { isKept } from '../helm/keep-manifest.ts';
import type { Document } from '../kube/documents/document.ts';
import { HELM_RESOURCE_POLICY, helmOwner, type ReleaseName, releaseTitle } from '../kube/ownership.ts';
import type { ObjectMeta } from '../kube/types.ts';
import type { DroppedObjects } from './dropped-objects.ts';
import { isHook, type PlacedManifest } from './manifests.ts';
import type { Origin } from './origin.ts';

/** What a change does to CRDs, as far as that is known without a cluster. */
export interface Effects {
  manifests: PlacedManifest[];
  removals: RemovedCrd[];
  drops: DroppedCrds[];
  unrendered: Unrendered[];
  notes: string[];
}

/** An object has left what its tool holds, or all that the tool holds is removed. */
export type RemovalKind = 'dropped' | 'uninstalled';

interface Removing extends Origin {
  /** Why the tool that applies the change leaves this CRD in the cluster, if it does. */
  whyKept?(live: ObjectMeta): string | undefined;
  /** What that tool deletes even then. */
  objects?: DroppedObjects;
}

/** A CRD that the change no longer holds. It is not validated, so that a change may repair one that was not valid. */
export interface RemovedCrd extends Removing {
  name: string;
  /** Absent if only the cluster knows of it. */
  document?: Document;
}

/** The CRDs that a release no longer holds, where only the cluster can say which it held before. */
export interface DroppedCrds extends Removing {
  includes(live: ObjectMeta): boolean;
}

/** Something that has changed, and whose CRDs are not known. */
export interface Unrendered extends Origin {
  message: string;
}

export function noEffects(): Effects {
  return { manifests: [], removals: [], drops: [], unrendered: [], notes: [] };
}

export const HELM_KEEP = `${HELM_RESOURCE_POLICY}: keep`;

/** Why Helm leaves an object with these annotations in the cluster. Only an uninstall takes `Keep` for `keep`. */
export function whyHelmKeeps(metadata: ObjectMeta, removal: RemovalKind = 'dropped'): string | undefined {
  if (isHook(metadata)) return 'Helm does not delete what a hook has created';
  const keeps = removal === 'dropped' ? metadata.annotations?.[HELM_RESOURCE_POLICY] === 'keep' : isKept(metadata);
  return keeps ? `it has ${HELM_KEEP}` : undefined;
}

export function isMarkedFor(release: ReleaseName, live: ObjectMeta): boolean {
  const owner = helmOwner(live);
  return owner !== undefined && releaseTitle(owner) === releaseTitle(release);
}
