import { jsonEqual } from '../kube/json.ts';
import type { Json, Schema } from '../kube/types.ts';
import { filledDefault } from './defaults.ts';
import { type ChangedNode, changedNodes } from './equivalent.ts';
import { EACH, type Path } from './path.ts';
import { declaredAt, keptField, keptItems } from './structure.ts';

/** A field that one schema declares and the next one keeps, whose default is added, changed or removed. */
export interface ChangedDefault {
  parent: Path;
  field: string;
  /** What a read shows today for an object that does not store the field. */
  before: Json | undefined;
}

export function diffDefaults(from: Schema, to: Schema): ChangedDefault[] {
  return changedNodes(from, to, declaredAndKept).flatMap(({ path, before, after }) => {
    const field = path.at(-1);
    // The default of a list's items or of a map's values only ever replaces a null.
    if (field === undefined || field === EACH || jsonEqual(before.default ?? null, after.default ?? null)) return [];
    return [{ parent: path.slice(0, -1), field, before: filledDefault(before) }];
  });
}

/** A field that becomes free-form is not pruned, but it does lose its default. */
function declaredAndKept({ before, after }: ChangedNode, step: Path[number]): [Schema?, Schema?] {
  const undeclared = step === EACH ? (before.type === 'array' ? keptItems(after) : undefined) : keptField(after, step);
  return [declaredAt(before, step), declaredAt(after, step) ?? undeclared];
}
