import type { Api } from '../../client/api.ts';
import { CRDS, crdPath } from '../../client/paths.ts';
import { findExactCrd, requireCrd } from '../../cluster/crds.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { createObject, patchMetadata } from '../../cluster/objects.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { CLEANUP_FINALIZER, servedVersions } from '../../kube/crd.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import { command } from '../../kube/text.ts';
import type { Crd } from '../../kube/types.ts';
import { RESCUE_ANNOTATION } from '../copy/format.ts';
import type { Copy } from '../copy/open.ts';
import { withReferences } from '../links.ts';
import { creatableSpec } from './legacy.ts';
import { isLoosened } from './loosen.ts';
import { isUnfinished, lastingFinalizers, managersAfterRestore, markedAnnotations, UNFINISHED_MARK } from './mark.ts';
import { ownerName, resolveOwners, unknownOwnerCause } from './owners.ts';
import { THE_CRD } from './result.ts';
import type { RestoreTask } from './task.ts';

const LEGACY_NOTE = 'a new CRD cannot have spec.preserveUnknownFields, so its schemas keep unknown fields instead';
/** These speak of the CRD that was saved, and would be untrue of a new one. */
const DROPPED_ANNOTATIONS = [APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION, RESCUE_ANNOTATION, UNFINISHED_MARK];

/** The CRD in the cluster cannot take a copy's objects. */
export class UnfitCrd extends Error {}

/** The live CRD, if there is one. */
export async function findTarget(api: Api, { manifest }: Copy): Promise<Crd | undefined> {
  const { crd, version } = manifest;
  const live = await findExactCrd(api, crd);
  if (live?.metadata.deletionTimestamp) {
    const rescue = command('crd-keeper', 'rescue', crd, '--to', './backup');
    throw new UnfitCrd(`${crd} is still being deleted: wait for that to end, or take it back with "${rescue}"`);
  }
  if (live && !servedVersions(live).includes(version)) {
    throw new UnfitCrd(`the cluster's ${crd} does not serve ${version}, the version of the backup`);
  }
  return live;
}

/** Creates the CRD unless it exists. Changing one is a job for `apply`, which checks first. */
export async function restoreCrd(task: RestoreTask): Promise<void> {
  const { api, copy, savedCrd, result } = task;
  const live = await findTarget(api, copy);
  task.crd = live ?? (await createSavedCrd(api, savedCrd, task));
  result.crdCreated = !live;
  if (!live && savedCrd.spec.preserveUnknownFields) result.notes.push(LEGACY_NOTE);
  if (live && !isLoosened(live) && !jsonEqual(creatableSpec(live.spec), creatableSpec(savedCrd.spec))) {
    result.notes.push("the cluster's CRD differs from the backup's and was kept");
  }
}

/** It stays marked until `finishCrd` has given it its field managers and the rest of its owners. */
export async function createSavedCrd(api: Api, saved: Crd, options: { dryRun: boolean }): Promise<Crd> {
  const kept = Object.entries(saved.metadata.annotations ?? {}).filter(([key]) => !DROPPED_ANNOTATIONS.includes(key));
  const annotations = Object.fromEntries(kept);
  const marked = markedAnnotations({ ...saved.metadata, annotations });
  const metadata = {
    name: saved.metadata.name,
    labels: saved.metadata.labels,
    annotations: marked ?? annotations,
    finalizers: lastingFinalizers(saved.metadata)?.filter((finalizer) => finalizer !== CLEANUP_FINALIZER),
    ownerReferences: (await resolveOwners(ownerFinder(api), saved.metadata)).references,
  };
  const body = { apiVersion: saved.apiVersion, kind: saved.kind, metadata, spec: creatableSpec(saved.spec) };
  const fieldManager = marked ? FIELD_MANAGER : UNFINISHED_MARK;
  // Not strict, so that a CRD from a newer Kubernetes is still taken.
  return createObject<Crd>(api, CRDS, body, { dryRun: options.dryRun, fieldManager, fieldValidation: 'Warn' });
}

/** The CRD's owners may be among the objects that have just been restored. */
export async function finishCrd({ api, crd, savedCrd, dryRun, result }: RestoreTask, find: OwnerFinder): Promise<void> {
  if (!isUnfinished(crd.metadata, savedCrd.metadata)) return;
  const owners = await resolveOwners(find, savedCrd.metadata);
  for (const owner of owners.absent) {
    result.notes.push(`the CRD's owner ${ownerName(owner)} is gone, so that reference is left out`);
  }
  if (dryRun) return;
  await retryConflicts(async () => {
    const live = await requireCrd(api, result.crd);
    const { resourceVersion, ownerReferences = [] } = live.metadata;
    await patchMetadata(api, crdPath(result.crd), {
      resourceVersion,
      ownerReferences: withReferences(ownerReferences, owners.references),
      // Or else the next server-side apply by Helm or Argo CD would conflict with this program.
      managedFields: managersAfterRestore(owners.managedFields, live),
      ...(owners.unknown.length === 0 && { annotations: { [UNFINISHED_MARK]: null } }),
    });
  });
  if (owners.unknown.length > 0) result.failures.push({ object: THE_CRD, cause: unknownOwnerCause(owners) });
}
