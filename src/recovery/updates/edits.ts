/** What an object's field managers show about a saved value that is now absent, or at its default. */
import { findVersion } from '../../kube/crd.ts';
import { fieldsAt, managersOf } from '../../kube/field-sets.ts';
import { jsonEqual } from '../../kube/json.ts';
import { FIELD_MANAGER } from '../../kube/managed-fields.ts';
import type { Crd, JsonObject, KubeObject, ManagedFieldsEntry } from '../../kube/types.ts';
import { prune } from '../../schema/prune.ts';
import { schemaAt } from '../../schema/structure.ts';
import { isWithin } from './lost-values.ts';
import type { ValueGap } from './merge-values.ts';

/** These own values that they did not choose. The API server itself makes up the last two. */
const STAND_INS = [FIELD_MANAGER, 'before-first-apply', 'ancient-changes'];

/** Whether a field manager has certainly set the default since the snapshot. */
export function isSetSince(
  saved: KubeObject,
  live: KubeObject,
  gap: ValueGap,
  crds: { requested: Crd; live: Crd },
): boolean {
  // Whoever creates an object owns its defaults too.
  if (gap.isAbsent || live.metadata.uid !== saved.metadata.uid) return false;
  const earlier = managersOf(saved, gap.savedAt);
  return managersOf(live, gap.liveAt).some((entry) => {
    if (STAND_INS.includes(entry.manager ?? '') || !wasClosedTo(entry, crds.requested, saved, gap)) return false;
    if (!earlier.some((other) => isSameManager(entry, other))) return true;
    // An entry goes on listing a pruned field. Only an apply renews the whole list.
    return entry.operation === 'Apply' && isAfterLastChange(entry, crds.live);
  });
}

/** Whether the value went with no write that removed or changed it. */
export function wentUnwritten(saved: KubeObject, live: KubeObject, { savedAt, liveAt, isAbsent }: ValueGap): boolean {
  // A write that removes a field takes it out of every entry.
  if (isAbsent && managersOf(live, liveAt).length > 0) return true;
  // A value in an atomic list has no owner of its own, so the list's counts.
  const depth = savedAt.findLastIndex((_, index) => managersOf(saved, savedAt.slice(0, index + 1)).length > 0) + 1;
  const unit = savedAt.slice(0, depth);
  const earlier = managersOf(saved, unit).filter(
    ({ fieldsV1 = {} }) => depth === savedAt.length || jsonEqual(fieldsAt(fieldsV1, saved as JsonObject, unit), {}),
  );
  return managersOf(live, liveAt.slice(0, depth)).some((entry) =>
    earlier.some((other) => isSameManager(entry, other) && entry.time === other.time),
  );
}

function isSameManager(a: ManagedFieldsEntry, b: ManagedFieldsEntry): boolean {
  return a.manager === b.manager && a.operation === b.operation && a.subresource === b.subresource;
}

/** Through a version that still had the field, a manager may have written a value which was then not stored. */
function wasClosedTo(entry: ManagedFieldsEntry, requested: Crd, saved: KubeObject, { savedAt }: ValueGap): boolean {
  const version = entry.apiVersion?.split('/').at(-1) ?? '';
  if (!findVersion(requested, version)) return false;
  const { losses } = prune(saved as JsonObject, schemaAt(requested, version));
  return losses.some(({ location }) => isWithin(savedAt, location));
}

function isAfterLastChange({ time = '' }: ManagedFieldsEntry, { metadata }: Crd): boolean {
  const changes = (metadata.managedFields ?? []).filter(({ fieldsV1 }) => fieldsV1?.['f:spec']);
  return changes.length > 0 && changes.every((change) => change.time !== undefined && change.time < time);
}
