import type { CheckResult, CrdResult } from '../../../check/result.ts';
import { count } from '../../shared/output.ts';

const GROUPS = {
  refused: 'refused',
  deny: 'denied',
  approved: 'approved',
  warn: 'with warnings',
  allow: 'allowed',
  unchanged: 'unchanged',
};

/** Such as "3 CRDs checked: 1 denied, 2 unchanged." */
export function summaryOf({ crds }: CheckResult): string {
  if (crds.length === 0) return 'There is no CRD to check.';
  const counts = Object.entries(GROUPS).flatMap(([group, words]) => {
    const members = crds.filter((crd) => groupOf(crd) === group).length;
    return members > 0 ? `${members} ${words}` : [];
  });
  const incomplete = crds.some((crd) => crd.incomplete) ? ' The check is incomplete.' : '';
  return `${count(crds.length, 'CRD')} checked: ${counts.join(', ')}.${incomplete}`;
}

export function groupOf({ verdict, unchanged }: CrdResult): keyof typeof GROUPS {
  return unchanged && verdict === 'allow' ? 'unchanged' : verdict;
}
