import type { Check } from '../impact/check.ts';
import { writtenAt } from '../impact/written-at.ts';
import { findVersion } from '../kube/crd.ts';
import { NOT_SERVED, setVersions, version } from './example.ts';
import type { Rule } from './rule.ts';
import { editFirst, flaw, migrateFirst, writtenBy } from './wording.ts';

const id = 'apply-broken';

/** A finding with a `reason` is about how lists and maps are merged, and comes from `impact/merging.ts`. */
export const applyBroken: Rule<typeof id> = {
  id,
  default: 'deny',
  summary:
    "server-side apply would fail, because a version that objects' `managedFields` name is removed, or a list or map is merged in another way",
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update') return [];
    const names = change.before.spec.versions.map(({ name }) => name);
    const removed = names.filter((name) => !findVersion(change.after, name));
    return removed.length > 0 ? [writtenAt(id, removed)] : [];
  },
  sentence(facts): string {
    const { crd, version, objects, writers, would, reason } = facts;
    const harm = `${would} break server-side apply on ${objects}`;
    return reason
      ? `updating ${crd} ${harm}: ${flaw(facts)}${writtenBy(writers)}`
      : `removing ${version} from ${crd} ${harm}, whose managedFields name it${writtenBy(writers)}`;
  },
  advice: (facts) =>
    facts.reason
      ? [{ text: "Keep the field's list type, map keys and map type as they are." }, editFirst(facts, 'change')]
      : [migrateFirst(facts)],
  example: {
    versions: [version('v1')],
    object: { spec: {} },
    setUp: [
      setVersions(version('v2'), version('v1', {}, NOT_SERVED)),
      { type: 'patch', subresource: 'status', patch: { status: { storedVersions: ['v2'] } } },
    ],
    request: setVersions(version('v2')),
  },
};
