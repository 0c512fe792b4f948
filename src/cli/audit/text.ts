import type { Audit } from '../../audit/audit.ts';
import type { OpenApproval } from '../../audit/exemptions.ts';
import { type RankedFinding, SEVERITIES, type Severity } from '../../audit/finding.ts';
import type { AuditRow } from '../../audit/row.ts';
import { oneLine } from '../../kube/text.ts';
import type { Waiver } from '../../verdict/policy/policy.ts';
import { count, type Line, noteLines, type Tone, table } from '../shared/output.ts';

const TONES: Record<Severity, Tone> = { high: 'bad', medium: 'warning', low: 'warning' };
/** One missing permission makes a gap for every CRD. */
const MAX_GAPS = 10;
const WIDTH = 116;

type Group<T> = [T, ...T[]];

/** The summary, the findings by severity with one fix for those that share it, and then the inventory. */
export function auditLines(result: Audit, options: { table: boolean }): Line[] {
  const { crds, findings, gaps, notes } = result;
  const fixes = groupBy(findings, ({ id, fix, command, commandForAll }) => [id, fix, commandForAll ? '' : command]);
  const summary = summaryOf(result, fixes.length);
  const sections: Line[][] = [
    [summary],
    ...fixes.map(fixLines),
    headed('open approvals', result.approvals.flatMap(approvalLines)),
    headed('waivers', result.waivers.map(waiverLine)),
    gapLines(gaps),
    noteLines(notes),
    // The table is long, so the summary is repeated where a terminal stops.
    options.table ? [...table([['CRD', 'OBJECTS', 'OWNER', 'PROTECTION'], ...crds.map(cells)]), '', summary] : [],
  ];
  return sections.flatMap((lines, index) => (index > 0 && lines.length > 0 ? ['', ...lines] : lines));
}

function summaryOf({ crds, findings, suppressed, approvals, waivers, gaps }: Audit, fixes: number): string {
  const bySeverity = SEVERITIES.flatMap((level) => {
    const amount = findings.filter(({ severity }) => severity === level).length;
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

function fixLines(group: Group<RankedFinding>): Line[] {
  const [{ id, severity, fix, command, commandForAll }] = group;
  const crds = crdsOf(group);
  const pasted = crds.length > 1 && commandForAll ? commandForAll(crds) : command;
  return [
    { text: `${severity} [${id}]`, tone: TONES[severity] },
    ...groupBy(group, ({ message }) => message).flatMap(messageLines),
    pasted ? `  ${fix}:  ${pasted}` : `  ${fix}.`,
  ];
}

/** A message that several CRDs share is given once, with their names below it. */
function messageLines(group: Group<RankedFinding>): string[] {
  const crds = crdsOf(group);
  if (crds.length <= 1) return [`  ${about(group[0])}`];
  const rows: string[] = [];
  for (const crd of crds) {
    const last = rows.at(-1);
    if (last && last.length + crd.length < WIDTH) rows[rows.length - 1] = `${last}, ${crd}`;
    else rows.push(`    ${crd}`);
  }
  return [`  each of ${crds.length} CRDs: ${group[0].message}`, ...rows];
}

function headed(title: string, lines: string[]): Line[] {
  return lines.length > 0 ? [{ text: title, tone: 'warning' }, ...lines] : [];
}

function approvalLines({ crd, operation, expires, command }: OpenApproval): string[] {
  const change = operation === 'delete' ? 'its delete' : 'an update';
  return [`  ${crd}: ${change} is approved until ${expires}`, `    To withdraw it:  ${command}`];
}

function waiverLine({ crds, rules, versions, paths, until, reason }: Waiver): string {
  const limits = [versions && `at ${versions.join(' or ')}`, paths && `for ${paths.join(' or ')}`, `until ${until}`];
  return `  ${rules.join(' and ')} on ${[...crds, ...limits.filter(Boolean)].join(', ')}: ${oneLine(reason).trim()}`;
}

function gapLines(gaps: Audit['gaps']): Line[] {
  const more = gaps.length > MAX_GAPS ? [`... and ${gaps.length - MAX_GAPS} more, which -o json lists`] : [];
  return [...gaps.slice(0, MAX_GAPS).map(about), ...more].map((text) => ({ text, tone: 'bad' }));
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

function about({ crd, message }: { crd?: string; message: string }): string {
  return crd ? `${crd}: ${message}` : message;
}

function crdsOf(findings: RankedFinding[]): string[] {
  return [...new Set(findings.flatMap(({ crd }) => crd ?? []))];
}

/** Node 20 has no `Map.groupBy`. */
function groupBy<T>(items: T[], keyOf: (item: T) => unknown): Group<T>[] {
  const groups = new Map<string, Group<T>>();
  for (const item of items) {
    const key = JSON.stringify(keyOf(item));
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return [...groups.values()];
}
