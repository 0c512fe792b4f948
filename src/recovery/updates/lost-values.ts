/**
 * Which of an object's saved values did an update lose? Comparing the saved object with the live one cannot tell,
 * because people also remove values on purpose. So the saved object is pruned by the schemas that the update asked
 * for, and only what that drops counts as lost.
 */
import { findVersion, storageVersion, usesConversionWebhook } from '../../kube/crd.ts';
import { managersOf } from '../../kube/field-sets.ts';
import { isObject, jsonEqual, own } from '../../kube/json.ts';
import type { Crd, JsonObject, KubeObject, Schema } from '../../kube/types.ts';
import { diffDefaults } from '../../schema/defaults-diff.ts';
import { formatPath, type Location, valuesAt } from '../../schema/path.ts';
import { prune } from '../../schema/prune.ts';
import { pathOf, schemaAt } from '../../schema/structure.ts';

/** How a later CRD differs from the saved one, for objects that were read at one version. */
export interface Narrowing {
  /** Each schema that objects now pass through, with the one that they passed through in its place. */
  pairs: { before: Schema; now: Schema }[];
  /** The versions behind a conversion webhook that have changed. A write through one may have lost any value. */
  opaque: string[];
  /** Objects are now stored through a conversion webhook, which may forget any value. */
  storedThroughWebhook: boolean;
}

export function narrowingOf(saved: Crd, later: Crd, readAt: string): Narrowing {
  const converts = usesConversionWebhook(later);
  const storedThroughWebhook = converts && storageVersion(later) !== storageVersion(saved);
  const narrowing: Narrowing = { pairs: [], opaque: [], storedThroughWebhook };
  const inUse = later.spec.versions.filter(
    ({ name, served, storage }) => served || storage || findVersion(saved, name),
  );
  for (const { name, storage } of inUse) {
    const isNewOnPath = !findVersion(saved, name) || (storage && name !== storageVersion(saved));
    const previous = !converts && (isNewOnPath || usesConversionWebhook(saved)) ? readAt : name;
    const [before, now] = [schemaAt(saved, previous), schemaAt(later, name)];
    if (!findVersion(saved, previous) || jsonEqual(before, now)) continue;
    if (converts && name !== readAt) narrowing.opaque.push(name);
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

/** The values that the schema `from` gave the object as defaults, where `to` would give it another or none. */
export function changedDefaults(
  object: KubeObject,
  from: Schema,
  to: Schema,
): { location: Location; remove(): void }[] {
  const content = object as JsonObject;
  // A read does not show whether a value is a default. It is not if a field manager owns it.
  const isOwned = (location: Location): boolean => managersOf(object, location).length > 0;
  return diffDefaults(from, to).flatMap(({ parent, field, before }) =>
    valuesAt(content, parent).flatMap(({ location: at, value }) => {
      const location = [...at, field];
      const isDefault = isObject(value) && before !== undefined && jsonEqual(own(value, field), before);
      return isDefault && !isOwned(location) ? [{ location, remove: () => void delete value[field] }] : [];
    }),
  );
}

export function isWithin(location: Location, outer: Location): boolean {
  return outer.every((step, index) => location[index] === step);
}

/** For a message: each path once, such as `spec.ports[*].tls`. */
export function pathNames(schema: Schema, locations: Location[]): string[] {
  return [...new Set(locations.flatMap((location) => formatPath(pathOf(schema, location)) ?? []))];
}
