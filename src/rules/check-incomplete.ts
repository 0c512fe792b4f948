import { command } from '../kube/command.ts';
import { servedVersions } from '../kube/crd.ts';
import { clip } from '../kube/text.ts';
import { setVersions, version } from './example.ts';
import type { Advice, Rule } from './rule.ts';

/** It stands for whatever the other rules' checks could not settle. */
export const checkIncomplete: Rule<'check-incomplete'> = {
  id: 'check-incomplete',
  default: 'deny',
  summary: 'the objects could not be read, or not all of them in time',
  sentence({ change, crd, reason = '', progress: { checked, total } }): string {
    const progress = total === undefined ? '' : `checked ${checked} of ${total}, `;
    const action = change.type === 'delete' ? 'deleting' : 'updating';
    return `cannot tell what ${action} ${crd} would do to its objects: ${progress}${clip(reason, 400)}`;
  },
  advice({ change, before, crd, progress }): Advice[] {
    if (progress.retry) return [];
    if (servedVersions(before).length === 0) {
      const index = before.spec.versions.findIndex(({ storage }) => storage);
      const patch = JSON.stringify([{ op: 'replace', path: `/spec/versions/${index}/served`, value: true }]);
      const serve = command('kubectl', 'patch', 'crd', crd, '--type=json', '-p', patch);
      return [{ text: 'To serve a version again', command: serve }];
    }
    return change.type === 'delete'
      ? [{ text: 'To check with your own credentials', command: command('crd-keeper', 'check', '--delete', crd) }]
      : [{ text: 'To check with your own credentials, give the new CRD to "crd-keeper check -f".' }];
  },
  example: {
    versions: [version('v1')],
    setUp: [setVersions(version('v1', {}, { served: false }))],
    request: { type: 'delete' },
  },
};
