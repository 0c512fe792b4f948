import { jsonEqual } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { filledDefault } from './defaults.ts';
import { changedNodes } from './equivalent.ts';
import { EACH, type Path } from './path.ts';

/** A field that both schemas declare, whose default is added, changed or removed. */
export interface ChangedDefault {
  parent: Path;
  field: string;
  /** What a read shows today for an object that does not store the field. */
  before: Json | undefined;
}

export function diffDefaults(from: Schema, to: Schema): ChangedDefault[] {
  return changedNodes(from, to).flatMap(({ path, before, after }) => {
    const field = path.at(-1);
    // The default of a list's items or of a map's values only ever replaces a null.
    if (field === undefined || field === EACH || jsonEqual(before.default ?? null, after.default ?? null)) return [];
    return [{ parent: path.slice(0, -1), field, before: filledDefault(before) }];
  });
}
