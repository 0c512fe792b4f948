import type { Api } from '../../cluster/api.ts';
import { clusterSource } from '../../cluster/object-source.ts';
import { countOf } from '../../kube/text.ts';
import type { Crd, ObjectMeta } from '../../kube/types.ts';

const NAMED = 10;

/** Groups a CRD's objects under the keys that `keysOf` gives them, as "argo (3 Widgets), flux (1 Widget)". */
export async function tally(api: Api, crd: Crd, keysOf: (metadata: ObjectMeta) => string[]): Promise<string> {
  const counts = new Map<string, number>();
  let others = false;
  for await (const { objects } of clusterSource(api).pages(crd, { metadataOnly: true })) {
    for (const key of objects.flatMap(({ metadata }) => keysOf(metadata))) {
      if (counts.has(key) || counts.size < NAMED) counts.set(key, (counts.get(key) ?? 0) + 1);
      else others = true;
    }
  }
  const named = [...counts].map(([key, count]) => `${key} (${countOf(crd, count)})`).sort();
  return [...named, ...(others ? ['and others'] : [])].join(', ');
}
