import { isAtVersion, usesConversionWebhook } from '../kube/crd.ts';
import { isObject, jsonEqual, own } from '../kube/json.ts';
import type { Crd, Json, JsonObject, KubeObject } from '../kube/types.ts';
import { formatPath, type Location, MAX_DEPTH } from '../schema/path.ts';
import { keeps, pathOf, schemaAt } from '../schema/structure.ts';

export interface Readout {
  crd: Crd;
  /** The version at which the object was read. */
  version: string;
  /** Only entries written at or after this time count, in milliseconds since the epoch. */
  since: number;
}

/** The paths that an object's managedFields name and its schema keeps, but at which it shows no value. */
export function hiddenFields(object: KubeObject, { crd, version, since }: Readout): string[] {
  const schema = schemaAt(crd, version);
  const entries = (object.metadata.managedFields ?? []).filter(
    // A conversion webhook may move fields, so another version's paths say nothing about this one.
    (entry) => Date.parse(entry.time ?? '') >= since && (isAtVersion(entry, version) || !usesConversionWebhook(crd)),
  );
  return entries
    .flatMap(({ fieldsV1 = {} }) => absentFields(fieldsV1, object as unknown as JsonObject, []))
    .filter(([field]) => field !== 'metadata')
    .map((location) => pathOf(schema, location))
    .filter((path) => keeps(schema, path) !== 'none')
    .flatMap((path) => formatPath(path) ?? []);
}

/** In managedFields, `f:NAME` is a field, and `k:KEYS` is the item of a list that has those keys. */
function absentFields(fields: Json, value: Json, location: Location): Location[] {
  if (!isObject(fields) || location.length > MAX_DEPTH) return [];
  return Object.entries(fields).flatMap(([key, children]) => {
    const name = key.slice(2);
    if (key.startsWith('f:') && isObject(value)) {
      const child = own(value, name);
      return child === undefined ? [[...location, name]] : absentFields(children, child, [...location, name]);
    }
    if (!key.startsWith('k:') || !Array.isArray(value)) return [];
    const keys = Object.entries(JSON.parse(name));
    const index = value.findIndex((item) => isObject(item) && keys.every(([k, v]) => jsonEqual(own(item, k), v)));
    return index < 0 ? [] : absentFields(children, value[index] as Json, [...location, index]);
  });
}
