import type { Api } from '../../client/api.ts';
import { CRDS, crdPath } from '../../client/paths.ts';
import { findExactCrd, requireCrd } from '../../cluster/crds.ts';
import { retryConflicts } from '../../cluster/failures.ts';
import { createObject, patchMetadata } from '../../cluster/objects.ts';
import { type OwnerFinder, ownerFinder } from '../../cluster/owners.ts';
import { CLEANUP_FINALIZER } from '../../kube/crd.ts';
import { detachedReferences } from '../../kube/detached.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import { APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION } from '../../kube/names.ts';
import type { Crd } from '../../kube/types.ts';
import { RESCUE_ANNOTATION } from '../copy/format.ts';
import { THE_CRD } from '../result.ts';
import { creatableSpec } from './legacy.ts';
import { isLoosened } from './loosen.ts';
import { isUnfinished, lastingFinalizers, managersAfterRestore, markedAnnotations, UNFINISHED_MARK } from './mark.ts';
import { absentOwnerNote, ownersPatch, resolveOwners, unknownOwnerCause } from './owners.ts';
import type { RestoreTask } from './task.ts';

const LEGACY_NOTE = 'a new CRD cannot have spec.preserveUnknownFields, so its schemas keep unknown fields instead';
/** These speak of the CRD that was saved, and would be untrue of a new one. */
const DROPPED_ANNOTATIONS = [APPROVAL_ANNOTATION, STORAGE_RECORD_ANNOTATION, RESCUE_ANNOTATION, UNFINISHED_MARK];

/** Creates the CRD unless it exists. */
export async function restoreCrd(task: RestoreTask): Promise<void> {
  const { api, savedCrd, result } = task;
  const live = await findExactCrd(api, result.crd);
  task.crd = live ?? (await createSavedCrd(api, savedCrd, task));
  result.crdCreated = !live;
  if (!live && savedCrd.spec.preserveUnknownFields) result.notes.push(LEGACY_NOTE);
  const differs = live && !isLoosened(live) && !jsonEqual(creatableSpec(live.spec), creatableSpec(savedCrd.spec));
  if (differs && !result.schemaPutBack) result.notes.push("the cluster's CRD differs from the copy's and was kept");
}

/** It stays marked until `finishCrd` has given it its field managers and the rest of its owners. */
export async function createSavedCrd(api: Api, saved: Crd, options: { dryRun?: boolean }): Promise<Crd> {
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
  const isHalfWritten = isUnfinished(crd.metadata, savedCrd.metadata);
  if (!isHalfWritten && detachedReferences(crd.metadata).length === 0) return;
  const owners = await resolveOwners(find, savedCrd.metadata);
  for (const owner of owners.absent) result.notes.push(`${THE_CRD}: ${absentOwnerNote(owner)}`);
  if (dryRun) return;
  await retryConflicts(async () => {
    const live = await requireCrd(api, result.crd);
    const links = ownersPatch(live.metadata, owners);
    await patchMetadata(api, crdPath(result.crd), {
      resourceVersion: live.metadata.resourceVersion,
      ...links,
      annotations: { ...links?.annotations, [UNFINISHED_MARK]: null },
      // Or else the next server-side apply by Helm or Argo CD would conflict with this program.
      ...(isHalfWritten && { managedFields: managersAfterRestore(owners.managedFields, live) }),
    });
  });
  if (owners.unknown.length > 0) result.failures.push({ object: THE_CRD, cause: unknownOwnerCause(owners.unknown) });
}
