/** Tells what an update cost one object from the edits that were made since, and merges the two accordingly. */
import { findVersion, storageVersion } from '../../kube/crd.ts';
import type { Crd, JsonObject, KubeObject } from '../../kube/types.ts';
import type { Location } from '../../schema/path.ts';
import { schemaAt } from '../../schema/structure.ts';
import { versionOf } from '../loss.ts';
import { isSetSince, wentUnwritten } from './edits.ts';
import { changedDefaults, isWithin, lostLocations, type Narrowing } from './lost-values.ts';
import { type Merged, mergeValues, missingIn, type ValueGap } from './merge-values.ts';
import { type Aftermath, droppedOnTheWay } from './round-trip.ts';

export type Merge = (live: KubeObject) => Promise<Merged>;

/** Undefined if the update, which made this `narrowing`, cannot have cost the object anything. */
export function mergeFor(
  update: Aftermath & { saved: Crd },
  saved: KubeObject,
  narrowing: Narrowing,
): Merge | undefined {
  const { requested } = update;
  const { opaque, storedThroughWebhook } = narrowing;
  const schema = schemaAt(update.saved, versionOf(saved));
  const newSchema = findVersion(requested, versionOf(saved)) ? schemaAt(requested, versionOf(saved)) : schema;
  const defaults = changedDefaults(saved, schema, newSchema).map(({ location }) => location);
  const known = [...lostLocations(saved as JsonObject, narrowing), ...defaults];
  const lost = opaque.length > 0 || storedThroughWebhook ? 'anything' : known;
  if (lost.length === 0) return undefined;
  // A round trip passes through the storage version and no other.
  const canBeTried = storedThroughWebhook && opaque.every((version) => version === storageVersion(requested));

  return async (live) => {
    // A value that the new default filled in is no edit, so it must not stand in the saved value's way.
    const edits = defaults.length > 0 ? structuredClone(live) : live;
    if (edits !== live) for (const { remove } of changedDefaults(edits, newSchema, schema)) remove();
    const mergeUnless = (isEdit: (gap: ValueGap) => boolean): Merged =>
      mergeValues(saved as JsonObject, edits as JsonObject, lost, schema, isEdit);
    const isSet = (gap: ValueGap): boolean => isSetSince(saved, live, gap, update);
    const merged = mergeUnless(isSet);
    if (!canBeTried || missingIn(merged).length === 0) return merged;

    const dropped = await droppedOnTheWay(update, saved, schema);
    if (!dropped) return merged;
    const doomed = [...known, ...dropped];
    const isDoomed = (location: Location): boolean => doomed.some((outer) => isWithin(location, outer));
    const holdsDoomed = (item: Location): boolean => isDoomed(item) || doomed.some((inner) => isWithin(inner, item));
    // The webhook may have been repaired since, so a value that survives now is still lost if no write took it away.
    const tried = mergeUnless((gap) => isSet(gap) || !(isDoomed(gap.savedAt) || wentUnwritten(saved, live, gap)));
    return { ...tried, unplaced: tried.unplaced.filter(holdsDoomed) };
  };
}
