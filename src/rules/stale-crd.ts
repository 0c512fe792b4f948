import { clip } from '../kube/text.ts';
import { TEXT, version } from './example.ts';
import type { Facts, Rule } from './rule.ts';

const APPLY = 'run "crd-keeper apply --chart" with this chart and version';
/** By which of the two CRDs is the newer one. */
const FIXES = {
  chart: `Helm does not upgrade crds/: ${APPLY}`,
  cluster: "The cluster's CRD is the newer one, so this chart may be too old for it",
  unknown: `Helm does not upgrade crds/: if the chart's CRD is the newer one, ${APPLY}`,
};

/** It is raised by the Helm preflight, about a CRD that the release does not change and that may not even exist. */
export const staleCrd = {
  id: 'stale-crd',
  default: 'warn',
  fixed: true,
  summary: "a chart's `crds/` is ahead of the cluster",
  sentence({
    crd,
    reason = '',
    newer = 'chart',
  }: Pick<Facts, 'crd' | 'reason'> & { newer?: keyof typeof FIXES }): string {
    return `compared with the chart's crds/, ${crd} ${clip(reason, 400)}. ${FIXES[newer]}`;
  },
  advice: () => [],
  example: {
    versions: [version('v1')],
    request: { type: 'helm', folder: 'crds', versions: [version('v1', { disk: TEXT })] },
  },
} satisfies Rule<'stale-crd'>;
