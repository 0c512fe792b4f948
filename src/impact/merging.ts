/**
 * What a new list type, map type or set of map keys does to server-side apply. Validation sees none of this.
 * docs/design/engine.md has the outcome of every such change, as measured on an API server.
 */
import { isAtVersion } from '../kube/crd.ts';
import { fieldsAt, ownsMore } from '../kube/field-sets.ts';
import { isObject, jsonEqual, own } from '../kube/json.ts';
import type { Json, JsonObject, ManagedFieldsEntry, Schema } from '../kube/types.ts';
import { filledDefault } from '../schema/defaults.ts';
import { type ChangedNode, changedNodes } from '../schema/equivalent.ts';
import { hasDuplicates, isUnique, sameListType } from '../schema/keyword-diff.ts';
import { EACH, type Location, type Path, valuesAt } from '../schema/path.ts';
import { nodesOn } from '../schema/path-tree.ts';
import { ANY, declaredAt, hasDefault, keptField, keptItems, keptOthers, listKeys } from '../schema/structure.ts';

export const UNMERGEABLE = 'holds items that a list of its new type cannot merge, so every apply fails';
export const DUPLICATED = 'holds items with the same key, so applying them again fails or drops one';
export const SHARED =
  'becomes atomic while several field managers share it, so an apply conflicts or erases the others';

export const UNOWNED =
  'becomes atomic while it holds a value that no field manager owns, which the next apply may drop';

/** A list or map that server-side apply may no longer handle. */
export interface MergeChange extends ChangedNode {
  reason: typeof UNMERGEABLE | typeof DUPLICATED | typeof SHARED;
  /** Validation reports the usual case, so the diff does not announce this one as well. */
  latent: boolean;
  /** Where an atomic value holds the list, how many steps lead to that value. managedFields go no deeper. */
  ownedDepth?: number;
}

export function mergeChanges(from: Schema, to: Schema): MergeChange[] {
  return changedNodes(from, to, keptChildren).flatMap((node) => {
    const { before, after } = node;
    const changes: MergeChange[] = [];
    const hasOtherItems = !sameListType(before, after) || !jsonEqual(before.default, after.default);
    const isSetOfContainers = !listKeys(after) && ['object', 'array'].includes(after.items?.type ?? '');
    if (isUnique(after) && (hasOtherItems || (isSetOfContainers && before.items?.type !== after.items?.type))) {
      changes.push({ ...node, reason: UNMERGEABLE, latent: !isSetOfContainers });
    }
    if (isUnique(after) && !sameListType(before, after)) {
      changes.push({ ...node, reason: DUPLICATED, latent: true, ownedDepth: outermostAtomic(from, node.path)?.length });
    }
    if (becomesAtomic(before, after)) changes.push({ ...node, reason: SHARED, latent: false });
    return changes;
  });
}

/** Apply also merges data that no schema declares, and defaults that appear with a new field. */
function keptChildren({ before, after }: ChangedNode, step: Path[number]): [Schema?, Schema?] {
  if (step !== EACH) {
    const field = keptField(after, step);
    return [keptField(before, step) ?? (hasDefault(field) ? ANY : undefined), field];
  }
  const isList = before.type === 'array' || after.type === 'array';
  return isList ? [keptItems(before), keptItems(after)] : [keptOthers(before), keptOthers(after)];
}

export function outermostAtomic(root: Schema, path: Path): Path | undefined {
  const isAtomic = (schema: Schema): boolean =>
    schema.type === 'array' ? !isUnique(schema) : schema['x-kubernetes-map-type'] === 'atomic';
  return nodesOn(root, [path]).find(({ schema }) => isAtomic(schema))?.path;
}

function becomesAtomic(before: Schema, after: Schema): boolean {
  if (before.type === 'array') return isUnique(before) && !isUnique(after);
  return before['x-kubernetes-map-type'] !== 'atomic' && after['x-kubernetes-map-type'] === 'atomic';
}

/** An object as it reads before and after the change. */
export interface MergedObject {
  before: JsonObject;
  after: JsonObject;
  managedFields: ManagedFieldsEntry[];
  /** The version whose schemas these are. An apply at another one is merged by that version's rules. */
  version: string;
}

/** The field managers concerned, if the change breaks apply on this object. They may be none in particular. */
export function brokenFor(change: MergeChange, object: MergedObject): string[] | undefined {
  const { path, reason } = change;
  const values = valuesAt(object.after, path);
  if (reason === UNMERGEABLE) {
    const wasBroken = valuesAt(object.before, path).some(({ value }) => isUnmergeable(change.before, value));
    return !wasBroken && values.some(({ value }) => isUnmergeable(change.after, value)) ? [] : undefined;
  }
  const entries = values.flatMap(({ location, value }) => {
    if (reason === SHARED) return rivalsAt(location, object);
    const isDuplicated = (schema: Schema): boolean => Array.isArray(value) && hasDuplicates(schema, value);
    if (!isDuplicated(change.after) || isDuplicated(change.before)) return [];
    const owners = ownersAt(location.slice(0, change.ownedDepth), object);
    return owners.flatMap(({ entry }) => (applies(entry, object) ? [entry] : []));
  });
  return entries.length > 0 ? [...new Set(entries.map(({ manager }) => manager || 'unknown'))] : undefined;
}

/** A set takes only scalars, and a map list only objects that have at least one of its keys. */
function isUnmergeable(schema: Schema, list: Json): boolean {
  if (!isUnique(schema) || !Array.isArray(list)) return false;
  const keys = listKeys(schema);
  if (!keys) return list.some((item) => typeof item === 'object');
  return list.some((item) => !isObject(item) || keys.every((key) => own(item, key) === undefined));
}

function applies(entry: ManagedFieldsEntry, { version }: MergedObject): boolean {
  return entry.operation === 'Apply' && isAtVersion(entry, version);
}

function ownersAt(location: Location, object: MergedObject): { entry: ManagedFieldsEntry; fields: JsonObject }[] {
  return object.managedFields.flatMap((entry) => {
    const fields = fieldsAt(entry.fieldsV1 ?? {}, object.before, location);
    return isObject(fields) ? [{ entry, fields }] : [];
  });
}

/** The managers of a value, if one of them applies only a part of it. From now on that part would replace the whole. */
function rivalsAt(location: Location, object: MergedObject): ManagedFieldsEntry[] {
  const owners = ownersAt(location, object);
  const appliers = owners.filter(({ entry }) => applies(entry, object));
  const isShared = appliers.some((applier) => owners.some(({ fields }) => ownsMore(fields, applier.fields)));
  return isShared ? owners.map(({ entry }) => entry) : [];
}

/**
 * Whether an applied value that becomes atomic holds something that nobody owns, such as an earlier default. It is not
 * certain to go, since managedFields do not show a list that a manifest sets to be empty.
 */
export function mayDropUnowned({ reason, path, after }: MergeChange, object: MergedObject): boolean {
  if (reason !== SHARED) return false;
  return valuesAt(object.before, path).some(
    ({ location, value }) =>
      ownersAt(location, object).some(({ entry }) => applies(entry, object)) &&
      holdsUnowned(value, after, location, object),
  );
}

function holdsUnowned(value: Json, schema: Schema, location: Location, object: MergedObject): boolean {
  const isOwnedWhole = ownersAt(location, object).every(({ fields }) => Object.keys(fields).length === 0);
  if (isOwnedWhole || typeof value !== 'object' || value === null) return false;
  const children: [string | number, Json][] = Array.isArray(value)
    ? [...value.entries()].filter(([, item]) => isObject(item))
    : Object.entries(value);
  return children.some(([step, child]) => {
    const node = (typeof step === 'string' && declaredAt(schema, step)) || declaredAt(schema, EACH) || ANY;
    if (ownersAt([...location, step], object).length > 0) return holdsUnowned(child, node, [...location, step], object);
    return !jsonEqual(child, filledDefault(node));
  });
}
