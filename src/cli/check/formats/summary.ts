import type { CheckResult, CrdResult } from '../../../check/result.ts';
import { clusterTable, clusterTitle } from '../../shared/fleet.ts';
import { count } from '../../shared/output.ts';

const GROUPS = {
  refused: 'refused',
  deny: 'denied',
  approved: 'approved',
  warn: 'with warnings',
  allow: 'allowed',
  unchanged: 'unchanged',
};

export const CLUSTER_COLUMNS = ['RESULT', 'CRDS'];

/** Such as "3 CRDs checked: 1 denied, 2 unchanged." */
export function summaryOf(result: CheckResult): string {
  const { crds, cluster, clusters, unrendered } = result;
  const incomplete = unrendered.length > 0 || crds.some((crd) => crd.incomplete) ? ' The check is incomplete.' : '';
  if (clusters) {
    const outcomes = clusters.map((one) => (one.result ? outcomeOf(one.result) : 'not checked'));
    return `${count(clusters.length, 'cluster')}: ${tally(outcomes, ['not checked', 'incomplete', 'denied', 'passed'])}.`;
  }
  if (crds.length === 0) return incomplete ? `No CRD was checked.${incomplete}` : 'There is no CRD to check.';
  const where = cluster ? ` The cluster is ${clusterTitle(cluster)}.` : '';
  return `${count(crds.length, 'CRD')} checked: ${countsOf(result)}.${incomplete}${where}`;
}

export function groupOf({ verdict, unchanged }: CrdResult): keyof typeof GROUPS {
  return unchanged && verdict === 'allow' ? 'unchanged' : verdict;
}

/** One cluster's row in a fleet's table. */
export function clusterCells(result: CheckResult): string[] {
  return [outcomeOf(result), countsOf(result) || 'none'];
}

/** Nothing for a single cluster. */
export function clusterLines({ clusters }: CheckResult): string[] {
  const lines = clusters ? clusterTable(clusters, CLUSTER_COLUMNS, clusterCells) : [];
  return lines.map((line) => (typeof line === 'string' ? line : line.text));
}

function outcomeOf({ exitCode }: CheckResult): string {
  return { 0: 'passed', 1: 'denied', 2: 'incomplete' }[exitCode];
}

function countsOf({ crds }: CheckResult): string {
  return tally(
    crds.map((crd) => GROUPS[groupOf(crd)]),
    Object.values(GROUPS),
  );
}

function tally(words: string[], order: string[]): string {
  const counts = order.map((word) => ({ word, members: words.filter((one) => one === word).length }));
  return counts.flatMap(({ word, members }) => (members > 0 ? `${members} ${word}` : [])).join(', ');
}
