import { RULE, RULES } from '../rules/all.ts';
import type { Action, Occasion } from '../rules/rule.ts';
import type { Settings } from './policy/policy.ts';
import type { Finding, Gap, Report } from './report.ts';

/** A finding, with what the policy makes of it. */
export interface Ruling extends Finding {
  action: 'deny' | 'warn';
  /** Only warn mode keeps it from denying. */
  wouldDeny?: boolean;
}

const SEVERITY: Action[] = ['ignore', 'warn', 'deny'];

/** Applies the rules' actions, but not yet the mode or an approval. Denials come first. */
export function rulingsOn(report: Report, settings: Settings, occasion: Occasion): Ruling[] {
  const rated = report.findings
    .toSorted((a, b) => placeOf(a) - placeOf(b))
    .map((finding) => ({ ...finding, action: actionOn(finding, settings, occasion) }));
  if (report.gap) {
    const action = actionOnGap(report.gap, settings);
    rated.push({ rule: 'check-incomplete', reason: report.gap.cause, samples: [], action });
  }
  const rulings: Ruling[] = (['deny', 'warn'] as const).flatMap((action) =>
    rated.filter((ruling) => ruling.action === action).map((ruling) => ({ ...ruling, action })),
  );
  const { type, before } = occasion.change;
  const isFirstDelete = type === 'delete' && !before.metadata.deletionTimestamp;
  if (settings.protectEmpty && isFirstDelete && rulings[0]?.action !== 'deny') {
    rulings.unshift({ rule: 'objects-deleted', count: 0, samples: [], action: 'deny' });
  }
  return settings.showObjectNames ? rulings : rulings.map(({ writers, ...ruling }) => ({ ...ruling, samples: [] }));
}

/** What the API server or the policy would refuse in any case comes before what could be approved. */
function placeOf({ rule }: Finding): number {
  return RULE[rule].fixed ? -1 : RULES.indexOf(RULE[rule]);
}

function actionOn(finding: Finding, settings: Settings, occasion: Occasion): Action {
  const isExcused = finding.unproven || RULE[finding.rule].excuses?.(finding, occasion);
  return milder(settings.rules[finding.rule], isExcused ? 'warn' : 'deny');
}

/** Not knowing is as bad as the worst thing that could have been found, and no worse. */
function actionOnGap({ open }: Gap, settings: Settings): Action {
  const possible = open.map(({ rule, unproven }) => milder(settings.rules[rule], unproven ? 'warn' : 'deny'));
  const worst = SEVERITY.findLast((action) => possible.includes(action)) ?? 'ignore';
  return milder(settings.rules['check-incomplete'], worst);
}

function milder(a: Action, b: Action): Action {
  return SEVERITY.indexOf(a) < SEVERITY.indexOf(b) ? a : b;
}
