import { findVersion, storageVersion } from '../kube/crd.ts';
import { REQUIRED } from '../schema/reasons.ts';
import { setVersions, TEXT, version } from './example.ts';
import type { Facts, Rule } from './rule.ts';
import { editFirst, flaw } from './wording.ts';

export const objectsInvalid: Rule<'objects-invalid'> = {
  id: 'objects-invalid',
  default: 'warn',
  summary: 'a live object newly fails validation, but updates that leave the invalid part alone still go through',
  sentence: (facts) =>
    `updating ${facts.crd} ${facts.would} leave ${facts.objects} invalid, so that ${whatFails(facts)} would fail: ${flaw(facts)}`,
  advice: (facts) => [editFirst(facts, 'fix')],
  example: {
    versions: [version('v1', { disk: TEXT })],
    object: { spec: { disk: 'tape' } },
    request: setVersions(version('v1', { disk: { ...TEXT, enum: ['ssd'] } })),
  },
};

function whatFails({ change, path = '', version, reason }: Facts): string {
  const crd = change.type === 'update' ? change.after : change.before;
  const hasSubresource = findVersion(crd, version ?? storageVersion(crd))?.subresources?.status !== undefined;
  // A missing field makes its parent invalid, and ratcheting forgives only a parent that is unchanged.
  const isMissing = reason === REQUIRED;
  // A create drops the status before it is validated.
  if (hasSubresource && /^status\b/.test(path)) {
    return isMissing
      ? 'a status write that changes a sibling field without adding this one'
      : 'a status write that changes this field and leaves it invalid';
  }
  return isMissing ? 're-creating, restoring or an edit of a sibling field' : 're-creating or restoring';
}
