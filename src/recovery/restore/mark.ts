import { annotationsFit } from '../../kube/annotations.ts';
import { FIELD_MANAGER, moveEntries } from '../../kube/managed-fields.ts';
import type { ManagedFieldsEntry, ObjectMeta } from '../../kube/types.ts';

/**
 * An object takes up to three writes. It carries this mark from the first to the last, so that a later run can tell an
 * object that is half restored from one that is someone else's. The mark is an annotation that holds the saved uid.
 * Where the annotations have no room left, the object is created by a field manager of this name instead.
 */
export const UNFINISHED_MARK = 'crd-keeper/restoring';

/** The annotation on an object in which the cluster has changed saved values. `altered.ts` keeps it. */
export const ALTERED_MARK = 'crd-keeper/altered';

export function isMarkedAltered({ annotations }: ObjectMeta): boolean {
  return annotations?.[ALTERED_MARK] !== undefined;
}

/** The saved annotations with the mark among them, or undefined if it does not fit. */
export function markedAnnotations({ annotations, uid = '' }: ObjectMeta): Record<string, string> | undefined {
  const marked = { ...annotations, [UNFINISHED_MARK]: uid };
  return annotationsFit(marked) ? marked : undefined;
}

/** Whether a restore of any copy has left the object half written. */
export function isMarked({ annotations, managedFields }: ObjectMeta): boolean {
  const byManager = managedFields?.some(({ manager }) => manager === UNFINISHED_MARK) ?? false;
  return byManager || annotations?.[UNFINISHED_MARK] !== undefined;
}

/** Whether a restore of `saved` has left the object half written. */
export function isUnfinished(live: ObjectMeta, saved: ObjectMeta): boolean {
  const mark = live.annotations?.[UNFINISHED_MARK];
  return mark === undefined ? isMarked(live) : mark === (saved.uid ?? '');
}

/** The saved managers, and whoever else has written since the create. Entries at other versions are moved to `live`'s. */
export function managersAfterRestore(
  saved: ManagedFieldsEntry[],
  live: { apiVersion: string; metadata: ObjectMeta },
  apiVersions: string[] = [],
): ManagedFieldsEntry[] {
  const others = (live.metadata.managedFields ?? []).filter(({ manager }) => manager !== FIELD_MANAGER);
  const entries = [...saved, ...others].filter(({ manager }) => manager !== UNFINISHED_MARK);
  // An empty list would be ignored. One empty entry clears the managers.
  return entries.length > 0 ? moveEntries(entries, live.apiVersion, apiVersions) : [{}];
}

/** Two finalizers only tell the garbage collector how to finish a delete, which a restore undoes. */
export function lastingFinalizers({ finalizers }: ObjectMeta): string[] | undefined {
  return finalizers?.filter((finalizer) => finalizer !== 'orphan' && finalizer !== 'foregroundDeletion');
}
