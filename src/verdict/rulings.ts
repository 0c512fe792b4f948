import type { Stake } from '../impact/check.ts';
import type { Change } from '../kube/types.ts';
import { RULE, RULES, type RuleId } from '../rules/all.ts';
import type { Action, ExcuseContext } from '../rules/rule.ts';
import type { Settings, Waiver } from './policy/policy.ts';
import type { Finding, Gap, Report } from './report.ts';
import { waiverFor, waiverForGap } from './waivers.ts';

/** A finding, with what the policy makes of it. */
export interface Ruling extends Finding {
  action: 'deny' | 'warn';
  /** Only warn mode keeps it from denying. */
  wouldDeny?: boolean;
  /** Only this waiver keeps it from denying. */
  waiver?: Waiver;
}

type Rating = Pick<Ruling, 'waiver'> & { action: Action };

const SEVERITY: Action[] = ['ignore', 'warn', 'deny'];

/** Applies the rules' actions and the waivers, but not yet the mode or an approval. Denials come first. */
export function rulingsOn(report: Report, settings: Settings, waivers: Waiver[], context: ExcuseContext): Ruling[] {
  const { change } = context;
  const rate = (finding: Finding, action: Action): Finding & Rating => {
    const waiver = action === 'deny' && !isFixed(finding) ? waiverFor(finding, change.before, waivers) : undefined;
    return { ...finding, ...(waiver ? { action: 'warn', waiver } : { action }) };
  };
  const rated = report.findings
    .toSorted((a, b) => placeOf(a) - placeOf(b))
    .map((finding) => rate(finding, actionOn(finding, settings, context)));
  if (report.gap) {
    const rating = rateGap(report.gap, change, settings, waivers);
    rated.push({ rule: 'check-incomplete', reason: report.gap.cause, samples: [], ...rating });
  }
  const isFirstDelete = change.type === 'delete' && !change.before.metadata.deletionTimestamp;
  const isOpposed = rated.some(
    ({ rule, action, waiver }) => action === 'deny' || (waiver && rule === 'objects-deleted'),
  );
  if (settings.protectEmpty && isFirstDelete && !isOpposed) {
    rated.unshift(rate({ rule: 'objects-deleted', count: 0, samples: [] }, 'deny'));
  }
  const rulings = rated
    .filter((ruling): ruling is Ruling => ruling.action !== 'ignore')
    .sort((a, b) => weightOf(b) - weightOf(a));
  return settings.showObjectNames ? rulings : rulings.map(({ writers, ...ruling }) => ({ ...ruling, samples: [] }));
}

/** No approval or waiver lifts it. The server would let a change through that leaves a Helm release stuck. */
export function isFixed({ rule, stranded }: Finding): boolean {
  return Boolean(RULE[rule].fixed) || stranded?.type === 'stuck-release';
}

function weightOf({ action, waiver }: Ruling): number {
  if (action === 'deny') return 2;
  return waiver ? 1 : 0;
}

/** What the API server or the policy would refuse in any case comes before what could be approved. */
function placeOf(finding: Finding): number {
  return isFixed(finding) ? -1 : RULES.indexOf(RULE[finding.rule]);
}

function actionOn(finding: Finding, settings: Settings, context: ExcuseContext): Action {
  const isExcused = finding.unproven || RULE[finding.rule].excuses?.(finding, context);
  return milder(settings.rules[finding.rule], isExcused ? 'warn' : 'deny');
}

/** Not knowing is as bad as the worst thing that could have been found, and no worse. */
function rateGap(gap: Gap, change: Change, settings: Settings, waivers: Waiver[]): Rating {
  const actionIfFound = ({ rule, unproven }: Stake<RuleId>): Action =>
    milder(settings.rules[rule], unproven ? 'warn' : 'deny');
  const worst = SEVERITY.findLast((action) => gap.open.map(actionIfFound).includes(action)) ?? 'ignore';
  const action = milder(settings.rules['check-incomplete'], worst);
  if (action !== 'deny') return { action };
  const denying = gap.open.filter((stake) => actionIfFound(stake) === 'deny');
  const waiver = waiverForGap({ ...gap, open: denying }, change, waivers);
  return waiver ? { action: 'warn', waiver } : { action };
}

function milder(a: Action, b: Action): Action {
  return SEVERITY.indexOf(a) < SEVERITY.indexOf(b) ? a : b;
}
