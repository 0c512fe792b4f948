import { setVersions, TEXT, version } from './example.ts';
import type { Rule } from './rule.ts';
import { flaw } from './wording.ts';

export const notEvaluated: Rule<'not-evaluated'> = {
  id: 'not-evaluated',
  default: 'warn',
  summary: 'part of the change could not be judged',
  sentence: (facts) => `the update of ${facts.crd} was not fully judged for ${facts.objects}: ${flaw(facts)}`,
  advice: () => [{ text: "Try the change on a copy of the cluster's objects first." }],
  example: {
    versions: [version('v1', { name: TEXT })],
    object: { spec: { name: 'a' } },
    request: setVersions(version('v1', { name: { ...TEXT, pattern: '\\p{L}{1000}' } })),
  },
};
