import type { JsonObject, ManagedFieldsEntry } from './types.ts';

/** The name under which this program's own writes are recorded. */
export const FIELD_MANAGER = 'crd-keeper';

/** Relabels the entries that are at none of `kept` as `apiVersion`. Every manager keeps the fields that it owns. */
export function moveEntries(
  entries: ManagedFieldsEntry[],
  apiVersion: string,
  kept: string[] = [],
): ManagedFieldsEntry[] {
  // The API server keeps one entry for each of these keys, and would drop the other.
  const merged = new Map<string, ManagedFieldsEntry>();
  for (const original of entries) {
    const entry = kept.includes(original.apiVersion ?? '') ? original : { ...original, apiVersion };
    const { manager, operation, subresource } = entry;
    const key = JSON.stringify([manager, operation, subresource, operation === 'Apply' || entry.apiVersion]);
    const other = merged.get(key);
    merged.set(key, other ? mergeEntries(other, entry) : entry);
  }
  return [...merged.values()];
}

function mergeEntries(a: ManagedFieldsEntry, b: ManagedFieldsEntry): ManagedFieldsEntry {
  const later = (a.time ?? '') > (b.time ?? '') ? a : b;
  return { ...later, fieldsV1: union(a.fieldsV1 ?? {}, b.fieldsV1 ?? {}) };
}

function union(a: JsonObject, b: JsonObject): JsonObject {
  const result = { ...a, ...b };
  for (const key of Object.keys(a).filter((name) => name in b)) {
    const [left, right] = [a[key] as JsonObject, b[key] as JsonObject];
    // `{}` means that the field itself is owned. Beside children, that is written ".".
    const itself = (Object.keys(left).length === 0) !== (Object.keys(right).length === 0);
    result[key] = { ...(itself && { '.': {} }), ...union(left, right) };
  }
  return result;
}
