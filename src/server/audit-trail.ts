import { LRUCache } from 'lru-cache';
import { folded, LONGEST_RETRY_MS, type RecordEntry, STUCK_AFTER, seriesOf } from '../audit/record/format.ts';
import { clip } from '../kube/text.ts';
import { type Decision, waiversUsed } from '../verdict/decide.ts';
import { entryFor, requestOf } from './decision-entry.ts';
import { keepRecord, type RecordDependencies } from './decision-record.ts';
import { createEventRecorder } from './events.ts';
import type { Metrics } from './metrics.ts';
import type { AdmissionRequest } from './review.ts';

/** Records a decision. `release` names the Helm release whose preflight made it. */
export type Trail = (decision: Decision, request: AdmissionRequest<unknown>, release?: string) => void;

const VERDICTS: Decision['verdict'][] = ['deny', 'approved', 'warn', 'allow'];

/** A decision goes to the log and the metrics, and if it matters to an Event and to the record that `status` reads. */
export function createTrail(dependencies: RecordDependencies & { metrics: Metrics }): Trail {
  const { api, log, metrics } = dependencies;
  const recordEvent = createEventRecorder(api, log);
  const addToRecord = keepRecord(dependencies);
  const deniedDryRuns = new LRUCache<string, RecordEntry>({ max: 1000, ttl: LONGEST_RETRY_MS });

  /**
   * Returns whether its sender is stuck. Flux applies only after a dry run has passed, so a dry run that keeps being
   * denied is all there is to see. `entry` is present if this one counts as a denial.
   */
  function followDryRun(decision: Decision, request: AdmissionRequest<unknown>, entry?: RecordEntry): boolean {
    const series = seriesOf({ ...requestOf(decision, request), outcome: 'denied' });
    const earlier = deniedDryRuns.get(series);
    if (entry) {
      const tries = folded(earlier, entry);
      deniedDryRuns.set(series, tries);
      return tries.count >= STUCK_AFTER;
    }
    if (earlier && decision.verdict !== 'deny' && decision.setsApproval === undefined) {
      deniedDryRuns.delete(series);
      addToRecord({ ...earlier, passed: true, count: 0, lastAt: Date.now() });
    }
    return false;
  }

  return (decision, request, release) => {
    const { uid, userInfo, subResource, dryRun = false } = request;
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
    const entry = entryFor(decision, request, release);
    if (entry) addToRecord(entry);
    if (dryRun && !followDryRun(decision, request, entry)) return;
    if (dryRun) metrics.stuckDryRun();
    recordEvent(decision, user, dryRun);
  };
}

/** For the API server's audit log, which puts the webhook's name before each key. */
export function auditAnnotations(decisions: Decision[]): Record<string, string> {
  const verdict = VERDICTS.find((worst) => decisions.some((decision) => decision.verdict === worst)) ?? 'allow';
  const rules = [...new Set(decisions.flatMap(({ rulings }) => rulings.map(({ rule }) => rule)))];
  return { verdict, ...(rules.length > 0 && { rules: rules.join(',') }) };
}
