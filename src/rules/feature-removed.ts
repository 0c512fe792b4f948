import type { Check, Hit, Risk } from '../impact/check.ts';
import { findVersion, isAtVersion, listKind } from '../kube/crd.ts';
import type { CrdVersion, ManagedFieldsEntry, ObjectMeta, Update } from '../kube/types.ts';
import { setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';
import { writtenBy } from './wording.ts';

const id = 'feature-removed';

/** Something that the API offers at a version and that the update takes away. */
interface Feature {
  version?: string;
  name: string;
  /** Whether a managedFields entry proves that it is used. Absent if its use leaves no trace. */
  isUse?(entry: ManagedFieldsEntry): boolean;
  /** Nearly every client does without it, so it is not worth a warning unless it is used. */
  rare?: boolean;
}

export const featureRemoved: Rule<typeof id> = {
  id,
  default: 'deny',
  summary:
    'a version loses its `status` or `scale` subresource or a selectable field, or `listKind` changes. It only warns unless `managedFields` prove the use',
  checks: (change) => (change.type === 'update' ? removedFeatures(change).map(checkOf) : []),
  excuses: ({ count }) => count === 0,
  sentence({ crd, would, reason, version, count, objects, writers }): string {
    const removal = `updating ${crd} ${would} remove ${reason}${version ? ` at ${version}` : ''}`;
    if (!count) return `${removal}, which breaks any client that uses it`;
    return `${removal}, which was used on ${objects}${writtenBy(writers)}`;
  },
  advice: () => [{ text: 'Keep it in the CRD until the clients that use it have been upgraded.' }],
  example: {
    versions: [version('v1', {}, { subresources: { status: {} } })],
    object: { spec: {}, status: 'Ready' },
    request: setVersions(version('v1')),
  },
};

function removedFeatures({ before, after }: Update): Feature[] {
  const ofVersions = before.spec.versions.flatMap((old) => {
    const next = findVersion(after, old.name);
    // A version that is no longer served at all has a rule of its own.
    if (!old.served || !next?.served) return [];
    return removedFrom(old, next).map((feature) => ({ ...feature, version: old.name }));
  });
  return listKind(before) === listKind(after)
    ? ofVersions
    : [...ofVersions, { name: `the listKind ${listKind(before)}` }];
}

function removedFrom(old: CrdVersion, next: CrdVersion): Feature[] {
  const features: Feature[] = [];
  for (const name of ['status', 'scale'] as const) {
    if (!old.subresources?.[name] || next.subresources?.[name]) continue;
    features.push({ name: `the ${name} subresource`, isUse: ({ subresource }) => subresource === name });
  }
  const scale = next.subresources?.scale;
  if (scale && !scale.labelSelectorPath && old.subresources?.scale?.labelSelectorPath) {
    features.push({ name: "the scale subresource's label selector" });
  }
  // With the subresource, the API server drops the status from every other write.
  if (next.subresources?.status && !old.subresources?.status) {
    const isUse = (entry: ManagedFieldsEntry): boolean => !entry.subresource && 'f:status' in (entry.fieldsV1 ?? {});
    features.push({ name: 'the writing of status through the main resource', isUse, rare: true });
  }
  const selectable = new Set(next.selectableFields?.map(({ jsonPath }) => jsonPath));
  for (const { jsonPath } of old.selectableFields ?? []) {
    if (!selectable.has(jsonPath)) features.push({ name: `the selectable field ${jsonPath}` });
  }
  return features;
}

function checkOf({ version, name, isUse, rare }: Feature): Check<typeof id> {
  const risk: Risk<typeof id> = { rule: id, version, reason: name };
  if (!isUse || !version) return { needs: 'nothing', risks: [{ ...risk, unproven: true }] };
  // A subresource is added together with a controller that uses it, so the old controller's writes prove nothing.
  if (rare) risk.unproven = true;
  const inspect = ({ managedFields = [] }: ObjectMeta): Hit<typeof id>[] => {
    const uses = managedFields.filter((entry) => isAtVersion(entry, version) && isUse(entry));
    return uses.length > 0 ? [{ ...risk, writers: uses.map(({ manager }) => manager || 'unknown') }] : [];
  };
  return { needs: 'metadata', risks: [risk], certain: !rare, inspect };
}
