import type { Api } from '../client/api.ts';
import { listPages } from '../client/list.ts';
import { CRDS } from '../client/paths.ts';
import { expandCrdPatterns } from '../cluster/crd-names.ts';
import { requireCrd } from '../cluster/crds.ts';
import { mayLoseFields } from '../impact/stored-fields.ts';
import {
  findVersion,
  newerVersions,
  readableVersions,
  servedVersions,
  storageVersion,
  storedVersions,
  usesConversionWebhook,
} from '../kube/crd.ts';
import type { Crd } from '../kube/types.ts';

/** What is kept of a CRD until its turn, since a cluster's schemas can take hundreds of megabytes. */
export interface Target {
  crd: string;
  storageVersion: string;
  storedVersions: string[];
}

/** A mistyped name stops the command before anything is written. */
export async function namedTargets(api: Api, patterns: string[]): Promise<Target[]> {
  const targets: Target[] = [];
  for (const name of await expandCrdPatterns(api, patterns)) targets.push(targetOf(await requireCrd(api, name)));
  return targets;
}

/** The CRDs that may have objects at an old version. */
export async function pendingTargets(api: Api): Promise<Target[]> {
  const isPending = (crd: Crd): boolean => storedVersions(crd).length > 1 && !crd.metadata.deletionTimestamp;
  const targets: Target[] = [];
  for await (const { objects } of listPages<Crd>(api, CRDS)) targets.push(...objects.filter(isPending).map(targetOf));
  return targets;
}

function targetOf(crd: Crd): Target {
  return { crd: crd.metadata.name, storageVersion: storageVersion(crd), storedVersions: storedVersions(crd) };
}

/**
 * The version to write through, and those whose writers are left as they are. `to` is the version that the user named.
 * Throws if the CRD cannot be migrated.
 */
export function versionsFor(crd: Crd, to: string | undefined): { version: string; kept: string[] } {
  const { name, deletionTimestamp } = crd.metadata;
  if (deletionTimestamp) throw new Error(`${name} is being deleted`);
  if (to !== undefined) {
    if (servedVersions(crd).includes(to)) return { version: to, kept: [] };
    if (findVersion(crd, to)) throw new Error(`${name} does not serve ${to}: set served: true on it first`);
    const names = crd.spec.versions.map((version) => version.name).join(', ');
    throw new Error(`${name} has no version ${to}, only ${names}: first upgrade to a release that has both`);
  }
  const storage = storageVersion(crd);
  const newer = newerVersions(crd);
  if (newer.length > 0 && storedVersions(crd).length === 1) {
    throw new Error(
      `${name} still stores ${storage}: pass --to ${newer[0]} to move on, or --to ${storage} to give ${newer[0]} up`,
    );
  }
  const standsIn = (served: string): boolean => !usesConversionWebhook(crd) && !mayLoseFields(crd, storage, served);
  const version = readableVersions(crd).find((served) => served === storage || standsIn(served));
  if (!version) throw new Error(`${name} does not serve its storage version: set served: true on ${storage} first`);
  return { version, kept: newer };
}
