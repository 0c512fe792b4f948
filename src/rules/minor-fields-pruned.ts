import { setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';
import { erased, keepCopy } from './wording.ts';

export const minorFieldsPruned: Rule<'minor-fields-pruned'> = {
  id: 'minor-fields-pruned',
  default: 'warn',
  losesData: true,
  summary:
    "the lost value is in `status`, is a default, or is lost only through a version that neither kubectl nor the object's writers use",
  sentence: erased,
  advice: (facts) => [keepCopy(facts)],
  example: {
    versions: [version('v1', { disk: { ...TEXT, default: 'ssd' } })],
    object: { spec: {} },
    request: setVersions(version('v1')),
  },
};
