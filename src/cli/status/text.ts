import { denialsToWaive, nextStep, type RecordedDenial } from '../../audit/denials.ts';
import { commandToRelease, type OpenHold } from '../../audit/holds.ts';
import { type RecentLoss, wayBack } from '../../audit/losses.ts';
import type { GuardStatus } from '../../audit/status.ts';
import type { ContextOutcome } from '../../client/contexts.ts';
import { foldAcross } from '../../client/fold.ts';
import { incidentsOf } from '../../recovery/losses/incidents.ts';
import type { Advice } from '../../rules/rule.ts';
import { type Group, groupBy } from '../../util/group.ts';
import { about, closingOfFleet, closingSections, headed, joinSections, type Placed, where } from '../audit/sections.ts';
import { type ClusterName, clusterTable, clusterTitle, inContexts } from '../shared/fleet.ts';
import { count, type Line } from '../shared/output.ts';

/** So that it fits on one screen. */
const MAX_ITEMS = 4;
const MAX_NAMES = 3;

const STATES: Record<GuardStatus['serverState'], string> = {
  guarding: 'crd-keeper is guarding',
  missing: 'crd-keeper is not installed',
  'not-answering': 'crd-keeper does not answer',
  untested: 'crd-keeper is installed, but was not tested',
  unknown: "crd-keeper's state is not known",
};

/** One entry in a section. Those of several clusters are folded if they agree in `what` and `next`. */
interface Item {
  what: string;
  /** Times, counts and the like, which only one cluster's text gives. */
  when?: string;
  detail?: string;
  next: Advice;
}

const SECTIONS: [title: string, itemsOf: (status: GuardStatus) => Item[]][] = [
  [
    'needs attention',
    ({ problems }) => problems.map(({ message, fix, command }) => ({ what: message, next: { text: fix, command } })),
  ],
  ['denied', ({ denied }) => denialItems(denied)],
  ['lost', ({ losses }) => incidentsOf(losses).map(lossItem)],
  ['holds', ({ holds }) => groupBy(holds, ({ keeps, user, until }) => [keeps, user, !until]).map(holdItem)],
  ['warn mode would have denied', ({ wouldDeny }) => denialItems(wouldDeny)],
];

export function statusLines(status: GuardStatus & { cluster: ClusterName }): Line[] {
  const { serverState, mode, denied, wouldDeny, losses, gaps } = status;
  const inMode = mode && serverState !== 'missing' ? `, in ${mode} mode` : '';
  const text = `${clusterTitle(status.cluster)}: ${STATES[serverState]}${inMode}.`;
  const isQuiet = serverState !== 'missing' && [denied, wouldDeny, losses, gaps].flat().length === 0;
  return joinSections([
    [
      { text, tone: serverState === 'guarding' && mode === 'enforce' ? 'good' : 'warning' },
      ...(isQuiet ? ['No denial and no loss is on record.'] : []),
    ],
    ...SECTIONS.map(([title, itemsOf]) => section(title, itemsOf(status))),
    ...closingSections(status),
  ]);
}

export function fleetStatusLines(outcomes: ContextOutcome<GuardStatus>[]): Line[] {
  const row = ({ serverState, mode, denied, losses, holds, wouldDeny, approvals, waivers }: GuardStatus): string[] => [
    serverState,
    mode ?? '-',
    ...[denied, losses, holds, wouldDeny, approvals, waivers].map(({ length }) => String(length)),
  ];
  const folded = (itemsOf: (status: GuardStatus) => Item[]): Placed<Item>[] =>
    foldAcross(outcomes, itemsOf, ({ what, next }) => [what, next]).map((item) =>
      item.contexts.length > 1 ? { what: item.what, next: item.next, contexts: item.contexts } : item,
    );
  return joinSections([
    clusterTable(outcomes, ['SERVER', 'MODE', 'DENIED', 'LOST', 'HOLDS', 'WOULD-DENY', 'APPROVALS', 'WAIVERS'], row),
    ...SECTIONS.map(([title, itemsOf]) => section(title, folded(itemsOf))),
    ...closingSections(closingOfFleet(outcomes)),
  ]);
}

/** Says which denials a printed waiver is for, and which it leaves. */
export function waiverRemarks(outcomes: ContextOutcome<GuardStatus>[], areNamed: boolean): Line[] {
  const remarks = foldAcross(outcomes, (status) => [
    ...denialsToWaive(status, areNamed).map(({ crd, operation, user, waivers }) => ({
      text: `${waivers.length > 0 ? 'This lifts' : 'No waiver is on record for'} the ${operation} of ${crd} by ${user}`,
    })),
    ...status.gaps.map((gap) => ({ text: about(gap) })),
  ]);
  const lines = [
    ...remarks.map((remark) => `${remark.text}${where(remark)}.`),
    ...outcomes.flatMap(({ context, error }) => (error === undefined ? [] : `${context}: ${error}`)),
  ];
  return lines.length > 0 ? lines : ['No denial is on record, so there is no waiver to print.'];
}

function section(title: string, items: Placed<Item>[]): Line[] {
  const lines = items.slice(0, MAX_ITEMS).flatMap((item) => {
    const { what, when, detail, next } = item;
    return [
      `  ${what}${when ? `, ${when}` : ''}${where(item)}`,
      ...(detail ? [`    ${detail}`] : []),
      next.command ? `    ${next.text}:  ${inContexts(next.command, item.contexts)}` : `    ${next.text}.`,
    ];
  });
  const more = items.length - MAX_ITEMS;
  return headed(title, more > 0 ? [...lines, `  ... and ${more} more: name CRDs, or use -o json`] : lines);
}

/** One caller's denials of an operator's CRDs make one item. */
function denialItems(denials: RecordedDenial[]): Item[] {
  const keyOf = ({ user, operation, dryRun, release, stuck, waivers }: RecordedDenial): unknown[] => [
    [user, operation, dryRun, release, stuck],
    waivers.length > 0,
  ];
  return groupBy(denials, keyOf).map((group) => {
    const [{ user, operation, dryRun, release, stuck, message, findings, rules, lastAt }] = group;
    const how = [dryRun && 'as a dry run', release && `in Helm release ${release}`].filter(Boolean);
    const tries = Math.max(...group.map((denial) => denial.count));
    const [since] = group.map((denial) => denial.since).sort();
    const others = group.reduce((sum, denial) => sum + denial.findings, 0) - Math.min(findings, 1);
    return {
      what: [`${stuck ? 'stuck: ' : ''}${operation} of ${namesOf(group)} by ${user}`, ...how].join(', '),
      when: tries > 1 ? `${tries} times since ${since}, last at ${lastAt}` : `at ${lastAt}`,
      detail: `${message} [${rules[0]}]${others > 0 ? `, and ${count(others, 'more finding')}` : ''}`,
      next: nextStep(group),
    };
  });
}

function lossItem(incident: Group<RecentLoss>): Item {
  const [{ user, createdAt }] = incident;
  const operations = [...new Set(incident.map(({ operation }) => operation))].join(' and ');
  const objects = incident.reduce((sum, loss) => sum + (loss.objects ?? 0), 0);
  return {
    what: `${operations} of ${namesOf(incident)} by ${user}`,
    when: `at ${createdAt}${objects > 0 ? `, with ${count(objects, 'object')} saved` : ''}`,
    detail: incident.length === 1 && !incident[0].snapshot ? incident[0].message : undefined,
    next: wayBack(incident),
  };
}

function holdItem(holds: Group<OpenHold>): Item {
  const [{ keeps, user }] = holds;
  const until = holds
    .flatMap((hold) => hold.until ?? [])
    .sort()
    .at(-1);
  const when = until ? `until ${until}` : 'until an undo or a release';
  const command = commandToRelease(holds.map(({ crd }) => crd).sort());
  return keeps === 'objects'
    ? { what: `${user} may not delete the objects of ${namesOf(holds)}`, when, next: { text: 'To allow it', command } }
    : {
        what: `volumes and other data that the objects of ${namesOf(holds)} owned are kept`,
        when,
        next: { text: 'If the loss was meant, to have them deleted', command },
      };
}

function namesOf(items: { crd: string }[]): string {
  const names = [...new Set(items.map(({ crd }) => crd))].sort();
  const more = names.length - MAX_NAMES;
  return `${names.slice(0, MAX_NAMES).join(', ')}${more > 0 ? ` and ${count(more, 'more CRD')}` : ''}`;
}
