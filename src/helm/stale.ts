import { findVersion, servedVersions } from '../kube/crd.ts';
import type { Crd, Schema } from '../kube/types.ts';

const NAMED = 5;

/** How the cluster's CRD is behind a chart's, such as "lacks version v2, field spec.size", if it is. */
export function staleness(shipped: Crd, live: Crd | undefined): string | undefined {
  if (!live) return 'is missing';
  const lacks = new Set<string>();
  for (const name of servedVersions(shipped)) {
    const [wanted, found] = [findVersion(shipped, name), findVersion(live, name)];
    if (!found?.served) lacks.add(`version ${name}`);
    else if (!live.spec.preserveUnknownFields) {
      const fields = missingFields(wanted?.schema?.openAPIV3Schema ?? {}, found.schema?.openAPIV3Schema ?? {}, '');
      for (const path of fields) lacks.add(`field ${path}`);
    }
  }
  const more = lacks.size > NAMED ? ` and ${lacks.size - NAMED} more` : '';
  return lacks.size > 0 ? `lacks ${[...lacks].slice(0, NAMED).join(', ')}${more}` : undefined;
}

/** The declared fields that the live schema would prune. */
function missingFields(wanted: Schema, live: Schema, path: string): string[] {
  const isResource = path === '' || live['x-kubernetes-embedded-resource'];
  const children = Object.entries(wanted.properties ?? {})
    .filter(([key]) => !(isResource && ['apiVersion', 'kind', 'metadata'].includes(key)))
    .flatMap(([key, child]) => {
      const at = path ? `${path}.${key}` : key;
      const found = Object.hasOwn(live.properties ?? {}, key) ? live.properties?.[key] : live.additionalProperties;
      if (typeof found === 'object') return missingFields(child, found, at);
      return found || live['x-kubernetes-preserve-unknown-fields'] ? [] : [at];
    });
  const elements = (['items', 'additionalProperties'] as const).flatMap((keyword) => {
    const [child, found] = [wanted[keyword], live[keyword]];
    return typeof child === 'object' && typeof found === 'object' ? missingFields(child, found, `${path}[*]`) : [];
  });
  return [...children, ...elements];
}
