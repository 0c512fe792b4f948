import type { Api } from '../client/api.ts';
import { groupOf } from '../cluster/discovery.ts';
import { retryConflicts } from '../cluster/failures.ts';
import { findMetadata, patchMetadata } from '../cluster/objects.ts';
import { type Owned, ownedPath } from '../cluster/owned.ts';
import { annotationsFit } from '../kube/annotations.ts';
import { objectName } from '../kube/crd.ts';
import { DETACHED_ANNOTATION, detachedReferences, detachedValue } from '../kube/detached.ts';
import { jsonEqual } from '../kube/json.ts';
import type { ObjectMeta, OwnerReference } from '../kube/types.ts';
import { resourceOf } from './dependents.ts';
import { standInOwner, withoutStandIn } from './stand-in.ts';

/** `gone`: it has been deleted, or is another object under the same name. */
export type LinkOutcome = 'changed' | 'unchanged' | 'terminating' | 'gone';

/**
 * Gives a dependent the owner references that `edit` makes of its present ones, and notes on it those that it loses. If
 * it keeps others, it gets the stand-in in the same write, unless it is to go on with `othersOnly`.
 */
export function editReferences(
  api: Api,
  dependent: Owned,
  edit: (present: OwnerReference[]) => OwnerReference[],
  { dryRun, othersOnly }: { dryRun?: boolean; othersOnly?: boolean } = {},
): Promise<LinkOutcome> {
  const path = ownedPath(dependent);
  return retryConflicts(async () => {
    const live = await findMetadata(api, path);
    if (!live || live.uid !== dependent.uid) return 'gone';
    const present = live.ownerReferences ?? [];
    const edited = edit(present);
    const needsStandIn = !othersOnly && edited.length > 0 && withoutOwners(present, edited).length > 0;
    const ownerReferences = needsStandIn ? withReferences(edited, [await standInOwner(api)]) : edited;
    const patch = linkPatch(live, ownerReferences);
    // One that is being deleted is written too: its finalizers may hold it until it is rescued in its turn.
    if (patch) await patchMetadata(api, path, { resourceVersion: live.resourceVersion, ...patch }, { dryRun });
    if (live.deletionTimestamp) return 'terminating';
    return jsonEqual(ownerReferences, present) ? 'unchanged' : 'changed';
  });
}

/**
 * The merge patch of metadata that gives an object these owners, or undefined if it has them. Its annotation gets the
 * owners that it loses, and those that are `awaited`. Where that has no room, only a copy holds those links. The
 * stand-in goes when no owner is left to wait for.
 */
export function linkPatch(
  live: ObjectMeta,
  ownerReferences: OwnerReference[],
  awaited: OwnerReference[] = [],
): { ownerReferences: OwnerReference[]; annotations: Record<string, string | null> } | undefined {
  const [present, before] = [live.ownerReferences ?? [], detachedReferences(live)];
  const detached = withoutOwners([present, awaited].reduce(withReferences, before), ownerReferences);
  if (jsonEqual(ownerReferences, present) && jsonEqual(detached, before)) return undefined;
  const value = detachedValue(live, detached);
  const isKept = detached.length > 0 && annotationsFit({ ...live.annotations, [DETACHED_ANNOTATION]: value });
  return {
    ownerReferences: detached.length > 0 ? ownerReferences : withoutStandIn(ownerReferences),
    annotations: { [DETACHED_ANNOTATION]: isKept ? value : null },
  };
}

/** One record for each dependent, with the references of all. Of two objects with one name, the later one counts. */
export function mergeRecords(records: Owned[]): Owned[] {
  const byPath = new Map<string, Owned>();
  for (const record of records) {
    const key = `${resourceOf(record)} ${objectName(record)}`;
    const ownerReferences = withReferences(byPath.get(key)?.ownerReferences ?? [], record.ownerReferences);
    byPath.set(key, { ...record, ownerReferences });
  }
  return [...byPath.values()];
}

/** Whether two references name the same owner, or one that was created again in its place. */
function sameOwner(a: OwnerReference, b: OwnerReference): boolean {
  return a.name === b.name && a.kind === b.kind && groupOf(a.apiVersion) === groupOf(b.apiVersion);
}

export function withoutOwners(present: OwnerReference[], owners: OwnerReference[]): OwnerReference[] {
  return present.filter((reference) => !owners.some((owner) => sameOwner(owner, reference)));
}

export function onlyOwners(present: OwnerReference[], owners: OwnerReference[]): OwnerReference[] {
  return present.filter((reference) => owners.some((owner) => sameOwner(owner, reference)));
}

/** `present` with each of `wanted` in the place of any reference to an earlier owner of that name. */
export function withReferences(present: OwnerReference[], wanted: OwnerReference[]): OwnerReference[] {
  const repointed = present.map((reference) => {
    const uid = wanted.find((other) => sameOwner(other, reference))?.uid;
    return uid ? { ...reference, uid } : reference;
  });
  return [...repointed, ...wanted.filter((reference) => !present.some((other) => sameOwner(other, reference)))];
}
