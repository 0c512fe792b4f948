import { servedVersions } from '../kube/crd.ts';
import type { Change } from '../kube/types.ts';
import type { Action, RuleId } from '../rules/rule.ts';
import type { Settings } from './policy/policy.ts';
import type { Finding, Gap, Report } from './report.ts';

/** A finding, with what the policy makes of it. */
export interface Ruling extends Omit<Finding, 'rule'> {
  /** No policy key or approval lifts the last two: one guards approvals, and the API server itself refuses the other. */
  rule: RuleId | 'approval-refused' | 'stored-version-removed';
  action: 'deny' | 'warn';
}

const SEVERITY: Action[] = ['ignore', 'warn', 'deny'];

/** Applies the rules' actions, but not yet the mode or an approval. Denials come first. */
export function rulingsOn(change: Change, report: Report, settings: Settings): Ruling[] {
  const rated = report.findings.map((finding) => ({ ...finding, action: actionOn(finding, change, settings) }));
  if (report.gap) {
    const action = actionOnGap(report.gap, settings);
    rated.push({ rule: 'check-incomplete', reason: report.gap.cause, samples: [], action });
  }
  const rulings: Ruling[] = (['deny', 'warn'] as const).flatMap((action) =>
    rated.filter((ruling) => ruling.action === action).map((ruling) => ({ ...ruling, action })),
  );
  const isFirstDelete = change.type === 'delete' && !change.before.metadata.deletionTimestamp;
  if (settings.protectEmpty && isFirstDelete && rulings[0]?.action !== 'deny') {
    rulings.unshift({ rule: 'objects-deleted', count: 0, samples: [], action: 'deny' });
  }
  return settings.showObjectNames ? rulings : rulings.map(({ writers, ...ruling }) => ({ ...ruling, samples: [] }));
}

function actionOn(finding: Finding, change: Change, settings: Settings): Action {
  const isUnusedVersion =
    finding.rule === 'served-version-dropped' &&
    settings.servedVersions === 'in-use' &&
    finding.count === 0 &&
    change.type === 'update' &&
    servedVersions(change.after).length > 0;
  return milder(settings.rules[finding.rule], finding.unproven || isUnusedVersion ? 'warn' : 'deny');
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
