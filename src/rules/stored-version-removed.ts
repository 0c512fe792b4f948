import { version } from './example.ts';
import type { Rule } from './rule.ts';
import { migrateFirst } from './wording.ts';

/** It is raised by the Helm preflight, and is fixed because the API server would refuse the CRD all the same. */
export const storedVersionRemoved: Rule<'stored-version-removed'> = {
  id: 'stored-version-removed',
  default: 'deny',
  fixed: true,
  summary: 'a Helm release removes a version that is in `status.storedVersions`',
  sentence: ({ crd, version }) =>
    `the API server would refuse to remove ${version} from ${crd}, since status.storedVersions still lists it`,
  advice: (facts) => [
    { text: 'Go through a release that has both that version and the new one.' },
    migrateFirst(facts),
  ],
  example: { versions: [version('v1')], request: { type: 'helm', folder: 'templates', versions: [version('v2')] } },
};
