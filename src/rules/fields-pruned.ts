import { setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';
import { editFirst, erased, keepCopy } from './wording.ts';

export const fieldsPruned: Rule<'fields-pruned'> = {
  id: 'fields-pruned',
  default: 'deny',
  losesData: true,
  summary: 'a live value would be lost, on read or on the next write',
  sentence: erased,
  advice: (facts) => [editFirst(facts, 'change'), keepCopy(facts)],
  example: {
    versions: [version('v1', { disk: TEXT })],
    object: { spec: { disk: 'ssd' } },
    request: setVersions(version('v1')),
  },
};
