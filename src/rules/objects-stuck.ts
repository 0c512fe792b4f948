import { setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';
import { editFirst, flaw } from './wording.ts';

export const objectsStuck: Rule<'objects-stuck'> = {
  id: 'objects-stuck',
  default: 'deny',
  summary:
    'a live object could no longer take a label edit or a status write, or lose its finalizer, or holds a value of the wrong type',
  sentence: (facts) => `updating ${facts.crd} ${facts.would} block writes to ${facts.objects}: ${flaw(facts)}`,
  advice: (facts) => [editFirst(facts, 'fix')],
  example: {
    versions: [version('v1', { size: TEXT })],
    object: { spec: { size: 'large' } },
    request: setVersions(version('v1', { size: { type: 'integer' } })),
  },
};
