import { isObject, jsonEqual, own, withFields } from '../../kube/json.ts';
import type { Json, JsonObject, Schema } from '../../kube/types.ts';
import { isDefaultAt } from '../../schema/defaults.ts';
import { EACH, type Location } from '../../schema/path.ts';
import { declaredAt, listKeys, RESOURCE_FIELDS } from '../../schema/structure.ts';

export interface Merged {
  /** The live object with the lost values in it. */
  object: JsonObject;
  returned: Location[];
  /** Lost values whose place has been given another value, or has been removed, since. */
  overtaken: Location[];
  /** Those of them whose place has been set to its default. */
  reset: Location[];
  /** Lost values of list items that may still be there, but can no longer be told from the others. */
  unplaced: Location[];
}

/** A place where the live object has no value, or the default, and the saved one has another. */
export interface ValueGap {
  savedAt: Location;
  /** It differs where a list has been reordered. */
  liveAt: Location;
  isAbsent: boolean;
}

interface Merging extends Omit<Merged, 'object'> {
  /** The saved schema. */
  root: Schema;
  lost: Location[] | 'anything';
  /** Whether someone made the gap on purpose, so that it stays. */
  isEdit(gap: ValueGap): boolean;
  /** Where the value that is being merged is in the live object. */
  liveAt: Location;
}

/** Puts the saved values at the `lost` locations into `live`, wherever no edit made since stands in the way. */
export function mergeValues(
  saved: JsonObject,
  live: JsonObject,
  lost: Merging['lost'],
  root: Schema,
  isEdit: Merging['isEdit'] = () => false,
): Merged {
  const found: Omit<Merged, 'object'> = { returned: [], overtaken: [], reset: [], unplaced: [] };
  return { object: mergeFields(saved, live, [], { ...found, root, lost, isEdit, liveAt: [] }), ...found };
}

/** The lost values that the live object lacked before the merge. */
export function missingIn({ returned, unplaced }: Merged): Location[] {
  return [...returned, ...unplaced];
}

function mergeValue(saved: Json, live: Json | undefined, at: Location, outer: Merging): Json | undefined {
  const lost = outer.lost === 'anything' ? outer.lost : outer.lost.filter((path) => path[at.length - 1] === at.at(-1));
  if (lost.length === 0 || jsonEqual(saved, live)) return live;
  const merging = { ...outer, lost };
  const isLost = lost === 'anything' || lost.some((path) => path.length === at.length);
  if (isLost && isOpenGap(live, at, merging)) {
    merging.returned.push(at);
    return saved;
  }
  if (isObject(saved) && isObject(live) && (!isLost || lost === 'anything'))
    return mergeFields(saved, live, at, merging);
  if (Array.isArray(saved) && Array.isArray(live) && (!isLost || lost === 'anything')) {
    return mergeItems(saved, live, at, merging);
  }
  if (lost !== 'anything') merging.overtaken.push(...lost);
  return live;
}

/** Whether the saved value may take the place of the live one. A default that was set on purpose is recorded. */
function isOpenGap(live: Json | undefined, at: Location, merging: Merging): boolean {
  // Once the field is declared again, the API server fills the gap with its default.
  if (live !== undefined && !isDefaultAt(merging.root, at, live)) return false;
  if (!merging.isEdit({ savedAt: at, liveAt: merging.liveAt, isAbsent: live === undefined })) return true;
  if (merging.lost !== 'anything') merging.reset.push(at);
  return false;
}

function mergeFields(saved: JsonObject, live: JsonObject, at: Location, merging: Merging): JsonObject {
  const changes: [string, Json | undefined][] = [];
  for (const [key, value] of Object.entries(saved)) {
    if (at.length === 0 && RESOURCE_FIELDS.includes(key)) continue;
    const merged = mergeValue(value, own(live, key), [...at, key], stepInto(merging, key));
    if (merged !== own(live, key)) changes.push([key, merged]);
  }
  return withFields(live, changes);
}

function mergeItems(saved: Json[], live: Json[], at: Location, merging: Merging): Json[] {
  const schema = at.reduce<Schema | undefined>(
    (node, step) => node && declaredAt(node, typeof step === 'number' ? EACH : step),
    merging.root,
  );
  const places = matchItems(saved, live, (schema && listKeys(schema)) ?? ['name']);
  const items = [...live];
  // If every live item has found its saved one, the other saved ones were simply removed.
  const mayRemain = places.filter((place) => place !== undefined).length < live.length;
  for (const [index, item] of saved.entries()) {
    const place = places[index];
    if (place !== undefined)
      items[place] = mergeValue(item, live[place], [...at, index], stepInto(merging, place)) as Json;
    else if (merging.lost !== 'anything') {
      merging[mayRemain ? 'unplaced' : 'overtaken'].push(...merging.lost.filter((path) => path[at.length] === index));
    } else if (mayRemain && isObject(item)) merging.unplaced.push([...at, index]);
  }
  return items;
}

function stepInto(merging: Merging, step: string | number): Merging {
  return { ...merging, liveAt: [...merging.liveAt, step] };
}

type ItemTest = (saved: Json, live: Json, isSamePlace: boolean) => boolean;

/** For each saved item, its index in the live list, which may have been reordered, added to or edited. */
function matchItems(saved: Json[], live: Json[], keys: string[]): (number | undefined)[] {
  const places: (number | undefined)[] = saved.map(() => undefined);
  const free = new Set(live.keys());
  const placesHold = saved.length === live.length || agree(saved, live.slice(0, saved.length));
  const keyOf = (item?: Json): Json[] | undefined =>
    isObject(item) && keys.every((key) => own(item, key) !== undefined)
      ? keys.map((key) => item[key] as Json)
      : undefined;
  // Among items that cannot be told apart, a value is left out rather than given to the wrong one.
  const onlyPartner = (index: number, fits: (place: number) => boolean, matches: ItemTest): number | undefined => {
    const [place, another] = [...free].filter(fits);
    if (place === undefined || another !== undefined) return undefined;
    const isRival = (item: Json, other: number): boolean =>
      other !== index && places[other] === undefined && matches(item, live[place] as Json, false);
    return saved.some(isRival) ? undefined : place;
  };
  const pair = (matches: ItemTest): void => {
    for (const [index, item] of saved.entries()) {
      if (places[index] !== undefined) continue;
      const fits = (place: number): boolean => matches(item, live[place] as Json, placesHold && place === index);
      const place = placesHold && free.has(index) && fits(index) ? index : onlyPartner(index, fits, matches);
      places[index] = place;
      if (place !== undefined) free.delete(place);
    }
  };
  const haveKeys = (item: Json, other: Json): boolean => Boolean(keyOf(item) && keyOf(other));
  const sameKey = (item: Json, other: Json): boolean => haveKeys(item, other) && jsonEqual(keyOf(item), keyOf(other));
  pair((item, other, isSamePlace) => agree(item, other) && (isSamePlace || sharedValues(item, other) > 0));
  pair(sameKey);
  pair((item, other) => !haveKeys(item, other) && haveSameScalars(item, other));
  // What is left was edited. It is taken to have stayed in its place, unless another item is as much like it.
  const left = [...free];
  const isMostAlike = (item: Json, other: Json): boolean =>
    left.every((place) => live[place] === other || sharedValues(item, live[place]) < sharedValues(item, other));
  pair(
    (item, other, isSamePlace) =>
      isSamePlace && !haveKeys(item, other) && sharedValues(item, other) > 0 && isMostAlike(item, other),
  );
  return places;
}

/** Whether the two are equal apart from fields that only one of them has. */
function agree(a: Json, b: Json | undefined): boolean {
  if (Array.isArray(a) && Array.isArray(b)) return a.length === b.length && a.every((item, i) => agree(item, b[i]));
  if (!isObject(a) || !isObject(b)) return a === b;
  return Object.entries(a).every(([key, value]) => !Object.hasOwn(b, key) || agree(value, b[key]));
}

function sharedValues(a: Json, b: Json | undefined): number {
  if (!isObject(a) || !isObject(b)) return Number(agree(a, b));
  return Object.entries(a).filter(([key, value]) => Object.hasOwn(b, key) && agree(value, b[key])).length;
}

/** Whether the two have scalar fields in common, and differ only further down. */
function haveSameScalars(a: Json, b: Json): boolean {
  if (!isObject(a) || !isObject(b)) return false;
  const common = Object.keys(a).filter((key) => typeof a[key] !== 'object' && Object.hasOwn(b, key));
  return common.length > 0 && common.every((key) => a[key] === b[key]);
}
