// The parts of the text that `audit` and `status` share. Each takes one cluster's items, or a fleet's folded ones.
import type { Exemptions, OpenApproval } from '../../audit/exemptions.ts';
import type { Omissions } from '../../audit/open.ts';
import type { ContextOutcome } from '../../client/contexts.ts';
import { foldAcross } from '../../client/fold.ts';
import { oneLine } from '../../kube/text.ts';
import type { Waiver } from '../../verdict/policy/policy.ts';
import { inContexts } from '../shared/fleet.ts';
import { type Line, noteLines } from '../shared/output.ts';

/** One missing permission makes a gap for every CRD. */
const MAX_GAPS = 10;
const WIDTH = 116;

/** `contexts` is present in a fleet. */
export type Placed<T> = T & { contexts?: string[] };

export interface Closing {
  approvals: Placed<OpenApproval>[];
  waivers: Placed<Waiver>[];
  gaps: Placed<Omissions['gaps'][number]>[];
  notes: string[];
}

export function closingOfFleet(outcomes: ContextOutcome<Exemptions & Omissions>[]): Closing {
  const notes = foldAcross(outcomes, (result) => result.notes.map((note) => ({ note })));
  return {
    approvals: foldAcross(outcomes, ({ approvals }) => approvals),
    waivers: foldAcross(outcomes, ({ waivers }) => waivers),
    gaps: foldAcross(outcomes, ({ gaps }) => gaps),
    notes: notes.map((one) => `${one.note}${where(one)}`),
  };
}

export function closingSections({ approvals, waivers, gaps, notes }: Closing): Line[][] {
  const more = gaps.length > MAX_GAPS ? [`... and ${gaps.length - MAX_GAPS} more, which -o json lists`] : [];
  const gapTexts = [...gaps.slice(0, MAX_GAPS).map((gap) => `${about(gap)}${where(gap)}`), ...more];
  return [
    headed('open approvals', approvals.flatMap(approvalLines)),
    headed('waivers', waivers.map(waiverLine)),
    gapTexts.map((text) => ({ text, tone: 'bad' })),
    noteLines(notes),
  ];
}

/** With an empty line between those that have any lines. */
export function joinSections(sections: Line[][]): Line[] {
  return sections.filter((lines) => lines.length > 0).flatMap((lines, index) => (index > 0 ? ['', ...lines] : lines));
}

export function headed(title: string, lines: string[]): Line[] {
  return lines.length > 0 ? [{ text: title, tone: 'warning' }, ...lines] : [];
}

export function where({ contexts }: Placed<object>): string {
  return contexts ? ` (in ${contexts.join(', ')})` : '';
}

export function about({ crd, message }: { crd?: string; message: string }): string {
  return crd ? `${crd}: ${message}` : message;
}

/** Names, several to a line. */
export function nameRows(names: string[]): string[] {
  const rows: string[] = [];
  for (const name of names) {
    const last = rows.at(-1);
    if (last && last.length + name.length < WIDTH) rows[rows.length - 1] = `${last}, ${name}`;
    else rows.push(`    ${name}`);
  }
  return rows;
}

function approvalLines(approval: Placed<OpenApproval>): string[] {
  const { crd, operation, expires, command } = approval;
  const change = operation === 'delete' ? 'its delete' : 'an update';
  return [
    `  ${crd}: ${change} is approved until ${expires}${where(approval)}`,
    `    To withdraw it:  ${inContexts(command, approval.contexts)}`,
  ];
}

function waiverLine(waiver: Placed<Waiver>): string {
  const { crds, rules, versions, paths, until, reason } = waiver;
  const limits = [versions && `at ${versions.join(' or ')}`, paths && `for ${paths.join(' or ')}`, `until ${until}`];
  const scope = [...crds, ...limits.filter(Boolean)].join(', ');
  return `  ${rules.join(' and ')} on ${scope}${where(waiver)}: ${oneLine(reason).trim()}`;
}
