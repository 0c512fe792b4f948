import { clip } from '../kube/text.ts';
import { TEXT, version } from './example.ts';
import type { Facts, Rule } from './rule.ts';

/** It is raised by the Helm preflight, about a CRD that the release does not change and that may not even exist. */
export const staleCrd = {
  id: 'stale-crd',
  default: 'warn',
  fixed: true,
  summary: "a chart's `crds/` is ahead of the cluster",
  sentence({ crd, reason = '' }: Pick<Facts, 'crd' | 'reason'>): string {
    const fix = 'Helm does not upgrade crds/: run "crd-keeper apply --chart" with this chart and version';
    return `compared with the chart's crds/, ${crd} ${clip(reason, 400)}. ${fix}`;
  },
  advice: () => [],
  example: {
    versions: [version('v1')],
    request: { type: 'helm', folder: 'crds', versions: [version('v1', { disk: TEXT })] },
  },
} satisfies Rule<'stale-crd'>;
