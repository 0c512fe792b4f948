/**
 * A GitOps tool creates a lost object again from Git. That gives an object of the same name and a new uid, which lacks
 * all that Git never had: its status, its owners, and whatever controllers had set. Those are filled in. What the new
 * object says is a newer edit, and stays.
 */
import { managersOf } from '../../kube/field-sets.ts';
import { isObject, jsonEqual, own } from '../../kube/json.ts';
import type { Json, JsonObject, KubeObject, ManagedFieldsEntry, ObjectMeta, Schema } from '../../kube/types.ts';
import { isDefaultAt } from '../../schema/defaults.ts';
import type { Location } from '../../schema/path.ts';
import { prune } from '../../schema/prune.ts';
import { type Merged, mergeValues } from '../updates/merge-values.ts';

/** Whether `live` only has the saved object's name. A restored object has a new uid too, but the saved field managers. */
export function isRecreated(live: ObjectMeta, saved: ObjectMeta): boolean {
  const isSaved = (entry: ManagedFieldsEntry): boolean =>
    saved.managedFields?.some((other) => jsonEqual(entry, other)) ?? false;
  return live.uid !== saved.uid && !live.managedFields?.some(isSaved);
}

/** Whether nothing has written the object's status. */
export function lacksStatus({ status }: KubeObject, schema: Schema): boolean {
  return status === undefined || isDefaultAt(schema, ['status'], status as Json);
}

/** The saved status, with whatever a controller has reported on the new object in place of the saved values. */
export function filledStatus(saved: unknown, live: unknown, schema: Schema): unknown {
  const objectWith = (status: unknown): JsonObject => (status === undefined ? {} : { status: status as Json });
  return mergeValues(objectWith(saved), objectWith(live), 'anything', schema).object.status;
}

/** Whether a saved value that `live` lacks is lost. It is not if its author has written `live` anew, and so left it out. */
function lossTest(saved: KubeObject, live: KubeObject): (location: Location) => boolean {
  const hasWrittenAnew = ({ manager, fieldsV1 }: ManagedFieldsEntry): boolean =>
    (live.metadata.managedFields ?? []).some(
      (entry) => !entry.subresource && (entry.manager === manager || overlap(entry.fieldsV1, fieldsV1)),
    );
  return (location) => {
    if (location[0] === 'status') return true;
    const authors = managersOf(saved, location);
    return authors.length > 0 && !authors.some(hasWrittenAnew);
  };
}

/** `live` with the saved values that it has lost. */
export function filledIn(saved: KubeObject, live: KubeObject, schema: Schema): Merged {
  const [before, now] = [saved as JsonObject, live as JsonObject];
  const isLost = lossTest(saved, live);
  const merged = mergeValues(before, now, mergeValues(before, now, 'anything', schema).returned.filter(isLost), schema);

  const metadata = { ...live.metadata };
  for (const field of ['labels', 'annotations'] as const) {
    for (const [key, value] of Object.entries(saved.metadata[field] ?? {})) {
      const location = ['metadata', field, key];
      if (own(metadata[field], key) !== undefined || key.startsWith('crd-keeper/') || !isLost(location)) continue;
      metadata[field] = { ...metadata[field], [key]: value };
      merged.returned.push(location);
    }
  }
  return { ...merged, object: { ...merged.object, metadata: metadata as unknown as Json } };
}

/** The same for a new object that has been lost in its turn. It takes the earlier owners only if it has none. */
export function withEarlier(later: KubeObject, earlier: KubeObject, schema: Schema): KubeObject {
  // The earlier one may have been saved under another schema.
  const fitting = prune(earlier as JsonObject, schema).object as KubeObject;
  const filled = filledIn(fitting, later, schema).object as KubeObject;
  const isOwned = Boolean(later.metadata.ownerReferences?.length);
  if (isOwned || !lossTest(earlier, later)(['metadata', 'ownerReferences'])) return filled;
  return { ...filled, metadata: { ...filled.metadata, ownerReferences: earlier.metadata.ownerReferences } };
}

/** Whether two sets of managed fields have a value in common. Metadata does not count, since linking writes to it. */
function overlap(a: Json | undefined, b: Json | undefined): boolean {
  if (!isObject(a) || !isObject(b)) return false;
  const members = Object.keys(a).filter((member) => member !== '.');
  return (
    members.length === 0 || members.some((member) => member !== 'f:metadata' && overlap(a[member], own(b, member)))
  );
}
