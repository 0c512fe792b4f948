import { isDeepStrictEqual } from 'node:util';
import { type Api, MERGE_PATCH } from '../../cluster/api.ts';
import { findCrd, requireCrd } from '../../cluster/crds.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { CRDS, crdPath } from '../../cluster/paths.ts';
import { CLEANUP_FINALIZER, servedVersions } from '../../kube/crd.ts';
import { parseExact, stringifyExact } from '../../kube/documents/exact-json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import type { Crd } from '../../kube/types.ts';
import { type Copy, readCrd } from '../read.ts';
import { creatableSpec } from './legacy.ts';
import { isUnfinished, UNFINISHED_ANNOTATION } from './object.ts';
import { missingReferences, ownerName, resolveOwners, unknownOwnerCause } from './owners.ts';
import type { Job } from './passes.ts';

/** Stands in a failure for the name of an object. */
export const THE_CRD = 'the CRD';
const LEGACY_NOTE = 'a new CRD cannot have spec.preserveUnknownFields, so its schemas keep unknown fields instead';

/** The live CRD, if there is one. Throws if it cannot take the copy's objects. */
export async function findTarget(api: Api, { manifest }: Copy): Promise<Crd | undefined> {
  const live = await findCrd(api, manifest.crd);
  if (live?.metadata.deletionTimestamp) {
    throw new Error(`${manifest.crd} is still being deleted: "crd-keeper audit" shows what holds it`);
  }
  if (live && !servedVersions(live).includes(manifest.version)) {
    throw new Error(`the cluster's ${manifest.crd} does not serve ${manifest.version}, the version of the backup`);
  }
  return live;
}

/** Creates the CRD unless it exists. Changing one is a job for `apply`, which checks first. */
export async function restoreCrd(
  api: Api,
  copy: Copy,
  dryRun: boolean,
): Promise<{ crd: Crd; created: boolean; notes: string[] }> {
  const live = await findTarget(api, copy);
  if (live) {
    const same = isDeepStrictEqual(creatableSpec(live.spec), creatableSpec((await readCrd(copy, JSON.parse)).spec));
    return {
      crd: live,
      created: false,
      notes: same ? [] : ["the cluster's CRD differs from the backup's and was kept"],
    };
  }
  const { apiVersion, kind, metadata: saved, spec } = await readCrd(copy, parseExact);
  const owners = await resolveOwners(ownerFinder(api), saved);
  const metadata = {
    name: saved.name,
    labels: saved.labels,
    annotations: {
      ...saved.annotations,
      [APPROVAL_ANNOTATION]: undefined,
      [STORAGE_RECORD_ANNOTATION]: undefined,
      [UNFINISHED_ANNOTATION]: owners.absent.length + owners.unknown.length > 0 ? saved.uid : undefined,
    },
    finalizers: saved.finalizers?.filter((finalizer) => finalizer !== CLEANUP_FINALIZER),
    ownerReferences: owners.references,
  };
  const query = { fieldManager: FIELD_MANAGER, dryRun: dryRun ? 'All' : undefined };
  const body = stringifyExact({ apiVersion, kind, metadata, spec: creatableSpec(spec) });
  const crd = await api.json<Crd>({ method: 'POST', path: CRDS, query, body });
  if (!dryRun && saved.managedFields) {
    // Or else the next server-side apply by Helm or Argo CD would conflict with this program.
    const patch = { metadata: { managedFields: owners.managedFields } };
    await api.text({ method: 'PATCH', path: crdPath(saved.name), contentType: MERGE_PATCH, query, body: patch });
  }
  return { crd, created: true, notes: spec.preserveUnknownFields ? [LEGACY_NOTE] : [] };
}

/** Points a CRD that was created without some of its owners at them. They may be among the objects just restored. */
export async function finishCrd({ copy, target, result }: Job, find: OwnerFinder): Promise<void> {
  const { api, crd, dryRun } = target;
  const saved = await readCrd(copy, JSON.parse);
  if (!isUnfinished(crd, saved)) return;
  const owners = await resolveOwners(find, saved.metadata);
  for (const owner of owners.absent) {
    result.notes.push(`the CRD's owner ${ownerName(owner)} is gone, so that reference is left out`);
  }
  if (dryRun) return;
  await retryConflicts(async () => {
    const { metadata: live } = await requireCrd(api, result.crd);
    const metadata = {
      resourceVersion: live.resourceVersion,
      ownerReferences: [...(live.ownerReferences ?? []), ...missingReferences(owners, live)],
      ...(owners.unknown.length === 0 && { annotations: { [UNFINISHED_ANNOTATION]: null } }),
    };
    const query = { fieldManager: FIELD_MANAGER };
    await api.text({ method: 'PATCH', path: crdPath(live.name), contentType: MERGE_PATCH, query, body: { metadata } });
  });
  if (owners.unknown.length > 0) result.failures.push({ object: THE_CRD, cause: unknownOwnerCause(owners) });
}
