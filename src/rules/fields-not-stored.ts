import type { Check, Risk } from '../impact/check.ts';
import { findVersion, servedVersions, storageVersion, usesConversionWebhook } from '../kube/crd.ts';
import type { Update } from '../kube/types.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { diffShapes } from '../schema/shape-diff.ts';
import { keeps, schemaAt } from '../schema/structure.ts';
import { NOT_STORED, setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';

const id = 'fields-not-stored';
/** A new version may bring hundreds, and all have one cause. */
const MAX_FIELDS = 5;

export const fieldsNotStored: Rule<typeof id> = {
  id,
  default: 'warn',
  summary:
    'a field is added to a version that is not stored, and without a conversion webhook no value can be kept in it',
  checks(change): Check<typeof id>[] {
    if (change.type !== 'update' || usesConversionWebhook(change.after)) return [];
    const others = servedVersions(change.after).filter((name) => name !== storageVersion(change.after));
    const risks = others.flatMap((name) =>
      unstoredAdditions(change, name).map(
        (path): Risk<typeof id> => ({ rule: id, version: name, path: formatPath(path) }),
      ),
    );
    return risks.length > 0 ? [{ needs: 'nothing', risks: risks.slice(0, MAX_FIELDS) }] : [];
  },
  sentence: ({ change, crd, would, field }) =>
    `updating ${crd} ${would} add ${field}, which can never be kept: the storage version ${storageVersion(change.type === 'update' ? change.after : change.before)} lacks it, and there is no conversion webhook`,
  advice: () => [{ text: 'Add the field to the storage version too.' }],
  example: {
    versions: [version('v2'), version('v1', {}, NOT_STORED)],
    request: setVersions(version('v2'), version('v1', { colour: TEXT }, NOT_STORED)),
  },
};

/** What objects could hold before is a matter for `fields-pruned`. */
function unstoredAdditions({ before, after }: Update, name: string): Path[] {
  const stored = schemaAt(after, storageVersion(after));
  const earlier = [name, storageVersion(before)].filter((other) => findVersion(before, other));
  return diffShapes(schemaAt(after, name), stored).lost.filter((path) =>
    [stored, ...earlier.map((other) => schemaAt(before, other))].every((schema) => keeps(schema, path) === 'none'),
  );
}
