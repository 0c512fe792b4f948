import { objectName } from '../../kube/crd.ts';
import type { ObjectMeta } from '../../kube/types.ts';
import { indexObjects, type Loss, type ObjectFilter } from '../loss.ts';

/** The objects that the user has chosen. A name is NAME or NAMESPACE/NAME. */
export interface ObjectSelection {
  namespace?: string[];
  name?: string[];
}

export function filterOf({ namespace, name }: ObjectSelection): ObjectFilter {
  return (metadata) => {
    if (namespace && !(metadata.namespace && namespace.includes(metadata.namespace))) return false;
    return !name || name.includes(metadata.name) || name.includes(objectName(metadata));
  };
}

/** Narrows the losses to the chosen objects, and leaves out those with none. A flag that selects nothing is an error. */
export async function narrowTo(losses: Loss[], selection: ObjectSelection, where: string): Promise<Loss[]> {
  if (!selection.namespace && !selection.name) return losses;
  const namespaces = new Set<string | undefined>(selection.namespace);
  const names = new Set(selection.name);
  const isChosen = filterOf(selection);
  const filter = (metadata: ObjectMeta): boolean => {
    if (!isChosen(metadata)) return false;
    namespaces.delete(metadata.namespace);
    names.delete(metadata.name);
    names.delete(objectName(metadata));
    return true;
  };
  const narrowed: Loss[] = [];
  for (const loss of losses) {
    const sources = loss.sources.map((source) => ({
      ...source,
      filter: (metadata: ObjectMeta): boolean => filter(metadata) && (source.filter?.(metadata) ?? true),
    }));
    if (loss.gaps?.length || (await indexObjects(sources)).size > 0) narrowed.push({ ...loss, sources });
  }
  const unmatched = [...[...names].map((name) => `--name ${name}`), ...[...namespaces].map((name) => `-n ${name}`)];
  if (unmatched.length > 0) throw new Error(`no object in ${where} matches ${unmatched.join(', ')}`);
  return narrowed;
}
