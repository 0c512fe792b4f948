import type { Logger } from 'pino';
import { clip } from '../kube/text.ts';
import { type Decision, waiversUsed } from '../verdict/decide.ts';
import type { EventRecorder } from './events.ts';
import type { Metrics } from './metrics.ts';
import type { AdmissionRequest } from './review.ts';

/** Records a decision. `release` names the Helm release whose preflight made it. */
export type Trail = (decision: Decision, request: AdmissionRequest<unknown>, release?: string) => void;

const VERDICTS: Decision['verdict'][] = ['deny', 'approved', 'warn', 'allow'];

export function createTrail(log: Logger, metrics: Metrics, recordEvent: EventRecorder): Trail {
  return (decision, { uid, userInfo, subResource, dryRun = false }, release) => {
    const { change, verdict, rulings, report, takesEffect, setsApproval } = decision;
    const user = clip(userInfo.username ?? '', 300);
    const findings = rulings.map(({ rule, action, count, version, path }) => ({ rule, action, count, version, path }));
    const what = { operation: change.type, crd: change.before.metadata.name, subResource, release };
    const scan = { checked: report.checked, total: report.total, incomplete: report.gap?.cause };
    const used = waiversUsed(decision);
    const waivers = used.length > 0 ? used : undefined;
    log.info({ review: uid, user, ...what, dryRun, verdict, findings, waivers, ...scan }, 'decision');
    if (takesEffect && setsApproval !== undefined) {
      log.info({ review: uid, user, crd: what.crd, approval: clip(setsApproval, 300) }, 'approval set');
    }
    metrics.decided(decision, dryRun);
    if (!dryRun) recordEvent(decision, user);
  };
}

/** For the API server's audit log, which puts the webhook's name before each key. */
export function auditAnnotations(decisions: Decision[]): Record<string, string> {
  const verdict = VERDICTS.find((worst) => decisions.some((decision) => decision.verdict === worst)) ?? 'allow';
  const rules = [...new Set(decisions.flatMap(({ rulings }) => rulings.map(({ rule }) => rule)))];
  return { verdict, ...(rules.length > 0 && { rules: rules.join(',') }) };
}
