/**
 * Which of an object's saved values did an update lose? Comparing the saved object with the live one cannot tell,
 * because people also remove values on purpose. So the saved object is pruned by the schemas that the update asked
 * for, and only what that drops counts as lost.
 */
import { findVersion, storageVersion, usesConversionWebhook } from '../../kube/crd.ts';
import { jsonEqual } from '../../kube/json.ts';
import type { Crd, JsonObject, Schema } from '../../kube/types.ts';
import type { Location } from '../../schema/path.ts';
import { prune } from '../../schema/prune.ts';
import { schemaAt } from '../../schema/structure.ts';

/** How a later CRD differs from the saved one, for objects that were read at one version. */
export interface Narrowing {
  /** Each schema that objects now pass through, with the one that they passed through in its place. */
  pairs: { before: Schema; now: Schema }[];
  /** A version behind a conversion webhook has changed, so any value may have been lost. */
  opaque: boolean;
}

export function narrowingOf(saved: Crd, later: Crd, readAt: string): Narrowing {
  const converts = usesConversionWebhook(later);
  const narrowing: Narrowing = { pairs: [], opaque: false };
  for (const { name, storage } of later.spec.versions) {
    const isNewOnPath = !findVersion(saved, name) || (storage && name !== storageVersion(saved));
    const previous = !converts && (isNewOnPath || usesConversionWebhook(saved)) ? readAt : name;
    const [before, now] = [schemaAt(saved, previous), schemaAt(later, name)];
    if (!findVersion(saved, previous) || jsonEqual(before, now)) continue;
    if (converts && name !== readAt) narrowing.opaque = true;
    else narrowing.pairs.push({ before, now });
  }
  return narrowing;
}

export function lostLocations(object: JsonObject, { pairs }: Narrowing): Location[] {
  const lost = new Map<string, Location>();
  for (const { before, now } of pairs) {
    for (const { location } of prune(prune(object, before).object, now).losses) {
      lost.set(JSON.stringify(location), location);
    }
  }
  return [...lost.values()];
}
