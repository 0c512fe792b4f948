import type { Audit } from '../../audit/audit.ts';
import { type RankedFinding, SEVERITIES, type Severity } from '../../audit/finding.ts';
import type { AuditRow } from '../../audit/row.ts';
import type { ContextOutcome } from '../../client/contexts.ts';
import type { Folded } from '../../client/fold.ts';
import { type Group, groupBy } from '../../util/group.ts';
import { type ClusterName, clusterTable, clusterTitle, inContexts } from '../shared/fleet.ts';
import { count, type Line, type Tone, table } from '../shared/output.ts';
import { protectionLines } from './protection-lines.ts';
import { about, closingOfFleet, closingSections, joinSections, nameRows, type Placed, where } from './sections.ts';

const TONES: Record<Severity, Tone> = { high: 'bad', medium: 'warning', low: 'warning' };

/** The summary, the findings by severity with one fix for those that share it, and then the inventory. */
export function auditLines(result: Audit & { cluster: ClusterName }, options: { table: boolean }): Line[] {
  const fixes = byFix(result.findings);
  const summary = summaryOf(result, fixes.length);
  const inventory = table([['CRD', 'OBJECTS', 'OWNER', 'PROTECTION'], ...result.crds.map(cells)]);
  return joinSections([
    [summary, `Cluster: ${clusterTitle(result.cluster)}`],
    ...fixes.map(fixLines),
    result.protectedObjects ? protectionLines(result.protectedObjects) : [],
    ...closingSections(result),
    // The table is long, so the summary is repeated where a terminal stops.
    options.table ? [...inventory, '', summary] : [],
  ]);
}

/** The findings, each once with the clusters that have it, and then a row for each cluster. */
export function fleetAuditLines(outcomes: ContextOutcome<Audit>[], findings: Folded<RankedFinding>[]): Line[] {
  const row = ({ serverState, crds, findings: own, gaps }: Audit): string[] => [
    serverState,
    String(crds.length),
    ...SEVERITIES.map((level) => String(amountAt(level, own))),
    gaps.length > 0 ? 'no' : 'yes',
  ];
  return joinSections([
    ...byFix(findings).map(fixLines),
    ...closingSections(closingOfFleet(outcomes)),
    clusterTable(outcomes, ['SERVER', 'CRDS', 'HIGH', 'MEDIUM', 'LOW', 'COMPLETE'], row),
  ]);
}

function byFix(findings: Placed<RankedFinding>[]): Group<Placed<RankedFinding>>[] {
  return groupBy(findings, ({ id, fix, command, commandForAll, contexts }) => [
    id,
    fix,
    commandForAll ? '' : command,
    contexts,
  ]);
}

function amountAt(level: Severity, findings: RankedFinding[]): number {
  return findings.filter(({ severity }) => severity === level).length;
}

function summaryOf({ crds, findings, suppressed, approvals, waivers, gaps }: Audit, fixes: number): string {
  const bySeverity = SEVERITIES.flatMap((level) => {
    const amount = amountAt(level, findings);
    return amount > 0 ? `${amount} ${level}` : [];
  });
  const parts = [
    count(crds.length, 'CRD'),
    `${count(findings.length, 'finding')}${findings.length > 0 ? ` (${bySeverity.join(', ')})` : ''}`,
    fixes > 0 && `${fixes} ${fixes === 1 ? 'fix' : 'fixes'}`,
    suppressed.length > 0 && `${suppressed.length} suppressed`,
    approvals.length > 0 && count(approvals.length, 'open approval'),
    waivers.length > 0 && count(waivers.length, 'waiver'),
    gaps.length > 0 && 'incomplete',
  ];
  return `${parts.filter(Boolean).join(', ')}.`;
}

function fixLines(group: Group<Placed<RankedFinding>>): Line[] {
  const [first] = group;
  const { id, severity, fix, command, commandForAll } = first;
  const crds = crdsOf(group);
  const pasted = crds.length > 1 && commandForAll ? commandForAll(crds) : command;
  return [
    { text: `${severity} [${id}]${where(first)}`, tone: TONES[severity] },
    ...groupBy(group, ({ message }) => message).flatMap(messageLines),
    pasted ? `  ${fix}:  ${inContexts(pasted, first.contexts)}` : `  ${fix}.`,
  ];
}

/** A message that several CRDs share is given once, with their names below it. */
function messageLines(group: Group<RankedFinding>): string[] {
  const crds = crdsOf(group);
  if (crds.length <= 1) return [`  ${about(group[0])}`];
  return [`  each of ${crds.length} CRDs: ${group[0].message}`, ...nameRows(crds)];
}

function cells({ crd, objects, owners, protection, liftedBy }: AuditRow): string[] {
  const names = owners.map(({ type, name }) => (type === 'reference' ? name : `${type}:${name}`));
  return [
    crd,
    String(objects ?? 'unknown'),
    names.join(',') || '-',
    liftedBy ? `${protection} (${liftedBy})` : protection,
  ];
}

function crdsOf(findings: RankedFinding[]): string[] {
  return [...new Set(findings.flatMap(({ crd }) => crd ?? []))];
}
