import type { Api } from '../client/api.ts';
import { clusterSource } from '../cluster/object-source.ts';
import { countOf } from '../kube/text.ts';
import type { Crd, KubeObject } from '../kube/types.ts';

const NAMED = 10;

/**
 * Groups a CRD's objects under the keys that `keysOf` gives them, as "argo (3 Widgets), flux (1 Widget)". It reads
 * only their metadata, unless `contentAt` names a version.
 */
export async function tally(
  api: Api,
  crd: Crd,
  keysOf: (object: KubeObject) => string[],
  contentAt?: string,
): Promise<string> {
  const counts = new Map<string, number>();
  let others = false;
  for await (const { objects } of clusterSource(api).pages(crd, { version: contentAt, metadataOnly: !contentAt })) {
    for (const key of objects.flatMap((object) => [...new Set(keysOf(object))])) {
      if (counts.has(key) || counts.size < NAMED) counts.set(key, (counts.get(key) ?? 0) + 1);
      else others = true;
    }
  }
  const named = [...counts].map(([key, count]) => `${key} (${countOf(crd, count)})`).sort();
  return [...named, ...(others ? ['and others'] : [])].join(', ');
}
