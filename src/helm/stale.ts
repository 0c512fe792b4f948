import { findVersion, servedVersions } from '../kube/crd.ts';
import type { Crd, ManagedFieldsEntry, Schema } from '../kube/types.ts';
import { compareNumbered } from './numbered.ts';

const NAMED = 5;

/** How the cluster's CRD is behind a chart's, such as "lacks version v2, field spec.size", if it is. */
export function staleness(shipped: Crd, live: Crd | undefined): string | undefined {
  if (!live) return 'is missing';
  const { versions, fields } = missingFrom(live, shipped);
  const lacks = [...versions.map((name) => `version ${name}`), ...fields.map((path) => `field ${path}`)];
  const more = lacks.length > NAMED ? ` and ${lacks.length - NAMED} more` : '';
  return lacks.length > 0 ? `lacks ${lacks.slice(0, NAMED).join(', ')}${more}` : undefined;
}

export type Newer = 'chart' | 'cluster' | 'unknown';

/** What is known of the Helm release that ships a CRD. */
export interface Deployment {
  /** When it was deployed. */
  time?: string;
  /** It had a later chart before. */
  downgraded?: boolean;
}

/**
 * Which of the two is the later design, for a live CRD that lacks something of the chart's. It may lack it because it
 * is older, or because it is newer and has dropped it. Kubernetes gives a CRD no version of its own, so this goes by
 * its API versions, then by the version marks of its authors, then by its shape and the release's past.
 */
export function newerOf(shipped: Crd, live: Crd | undefined, { time, downgraded }: Deployment = {}): Newer {
  if (!live) return 'chart';
  const lead = newestVersion(shipped) - newestVersion(live) || leadOfMarks(shipped, live);
  if (lead !== 0) return lead > 0 ? 'chart' : 'cluster';
  const lacks = missingFrom(live, shipped);
  // With the same newest version, a version that the cluster lacks is an old one that it has retired.
  if (lacks.versions.length > 0) return lacks.fields.length > 0 ? 'unknown' : 'cluster';
  const hasMore = missingFrom(shipped, live).fields.length > 0;
  return downgraded || hasMore || (time && versionsChangedSince(live, time)) ? 'unknown' : 'chart';
}

/** Compares marks such as `app.kubernetes.io/version`. It is 0 unless those that differ agree on which is ahead. */
function leadOfMarks(shipped: Crd, live: Crd): number {
  const marksOf = ({ metadata }: Crd): Record<string, string> => ({ ...metadata.labels, ...metadata.annotations });
  const liveMarks = marksOf(live);
  const leads = Object.entries(marksOf(shipped))
    .filter(([key]) => key.endsWith('version'))
    .map(([key, value]) => compareNumbered(value, liveMarks[key]));
  return Number(leads.includes(1)) - Number(leads.includes(-1));
}

function versionsChangedSince({ metadata: { generation = 1, managedFields = [] } }: Crd, since: string): boolean {
  const ownsVersions = ({ fieldsV1 }: ManagedFieldsEntry): boolean => 'f:versions' in Object(fieldsV1?.['f:spec']);
  return generation > 1 && managedFields.some((entry) => ownsVersions(entry) && (entry.time ?? '') >= since);
}

/** A number that grows in the order in which an API's versions appear: v1alpha1, v1beta1, v1, v2alpha1. */
function newestVersion(crd: Crd): number {
  const ages = servedVersions(crd).map((name) => {
    const [, major = 0, stage, minor = 0] = /^v(\d+)(?:(alpha|beta)(\d+))?$/.exec(name) ?? [];
    return (Number(major) * 3 + ['alpha', 'beta', undefined].indexOf(stage)) * 1e6 + Number(minor);
  });
  return Math.max(...ages);
}

/** The versions that `other` serves and `crd` does not, and the fields of the rest that `crd` would prune. */
function missingFrom(crd: Crd, other: Crd): { versions: string[]; fields: string[] } {
  const versions = servedVersions(other).filter((name) => !findVersion(crd, name)?.served);
  const shared = crd.spec.preserveUnknownFields ? [] : servedVersions(other).filter((name) => !versions.includes(name));
  const schemaOf = (from: Crd, name: string): Schema => findVersion(from, name)?.schema?.openAPIV3Schema ?? {};
  const fields = shared.flatMap((name) => missingFields(schemaOf(other, name), schemaOf(crd, name), ''));
  return { versions, fields: [...new Set(fields)] };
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
