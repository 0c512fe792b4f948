import type { Change } from '../kube/types.ts';
import { RULE, type RuleId } from '../rules/all.ts';
import { matches } from '../util/patterns.ts';
import { type ApprovalState, approvalRefusal, approvalSetBy, approvalState, approvalToken } from './approval.ts';
import { allowsNone, approvalTermsFor } from './policy/approval-terms.ts';
import {
  deletionProtection,
  type Policy,
  rulesSetTo,
  type Settings,
  type Subjects,
  settingsFor,
  type User,
  type Waiver,
} from './policy/policy.ts';
import type { Report } from './report.ts';
import { isFixed, type Ruling, rulingsOn } from './rulings.ts';
import { unexplainedWaivers, waiversFor } from './waivers.ts';

/** The attempt to save the objects before a loss. It has an `id` or a `failure`, unless nothing had to be saved. */
export interface SnapshotAttempt {
  id?: string;
  failure?: string;
  /** The snapshot is still being taken, so the same request may find it done. */
  retry?: boolean;
  /** Until when the dependents of a deleted CRD's objects are held, or why they are not. */
  hold?: { until: string } | { failure: string };
}

export interface Circumstances {
  policy: Policy;
  user: User;
  /** Milliseconds since the epoch. */
  now: number;
  /** The change is made if it is admitted. A dry run, a check and the Helm preflight only ask. */
  real?: boolean;
  snapshot?: SnapshotAttempt;
}

/** It is final: whatever bears on it goes into `decide`, and nothing changes it afterwards. */
export interface Decision {
  readonly change: Change;
  readonly report: Report;
  /** `approved` is a denial that an approval lifted. One that a waiver lifted is `warn`. */
  readonly verdict: 'allow' | 'warn' | 'approved' | 'deny';
  readonly rulings: Ruling[];
  /** Warn mode turned a denial into a warning. */
  readonly softened?: boolean;
  /** On a denial that an approval would lift. */
  readonly approval?: { token: string; state: ApprovalState; approvers: Subjects; withoutSnapshot?: boolean };
  /** On a denial that an approval would lift, if the policy allowed any. */
  readonly noApprovals?: boolean;
  /** On a denial, if a waiver names the CRD but still has the placeholder for its reason. */
  readonly unexplainedWaiver?: boolean;
  /** The approval that the change puts on the CRD. */
  readonly setsApproval?: string;
  /** The change is real and is admitted. */
  readonly takesEffect?: boolean;
  readonly snapshot?: SnapshotAttempt;
}

type Verdict = Pick<Decision, 'verdict' | 'rulings' | 'softened' | 'approval' | 'noApprovals'>;

export function decide(change: Change, report: Report, circumstances: Circumstances): Decision {
  const { policy, user, now, real, snapshot } = circumstances;
  const { name } = change.before.metadata;
  const settings = settingsFor(policy, name, user);
  const context = { change, now, servedVersions: settings.servedVersions };
  const rulings = rulingsOn(report, settings, waiversFor(policy, name, now), context);
  const refusal = approvalRefusal(change, approvalTermsFor(policy, name, user), user, now);
  if (refusal) rulings.unshift({ rule: 'approval-refused', reason: refusal, samples: [], action: 'deny' });

  const verdict = givenSnapshot(verdictOn(change, rulings, settings, circumstances), change, report, circumstances);
  const takesEffect = real && verdict.verdict !== 'deny';
  const unexplainedWaiver =
    verdict.verdict === 'deny' && unexplainedWaivers(policy, now).some(({ crds }) => matches(crds, name));
  return { change, report, ...verdict, unexplainedWaiver, setsApproval: approvalSetBy(change), takesEffect, snapshot };
}

/** The rules under which any harmed object means a denial, so that the rest of a scan need not be waited for. */
export function rulesSureToDeny(crdName: string, { policy, user, now }: Circumstances): RuleId[] {
  const waived = waiversFor(policy, crdName, now).flatMap(({ rules }) => rules);
  return rulesSetTo('deny', settingsFor(policy, crdName, user)).filter((rule) => !waived.includes(rule));
}

/** Whether the change loses data, or may, under a rule that is not ignored. */
export function losesData(decision: Pick<Decision, 'rulings' | 'report'>): boolean {
  return rulesAtStake(decision).some((rule) => RULE[rule].losesData);
}

/** Whether the update changes values, or may, under a rule that is not ignored. */
export function changesValues(decision: Pick<Decision, 'rulings' | 'report'>): boolean {
  return rulesAtStake(decision).some((rule) => RULE[rule].changesValues);
}

/** The same as `needsSnapshot`, as far as that can be told before the objects have been read. */
export function mayNeedSnapshot(change: Change, { policy, user, now }: Circumstances): boolean {
  const { name } = change.before.metadata;
  const { snapshots } = settingsFor(policy, name, user);
  if (snapshots !== undefined) return snapshots === 'required';
  return (
    waiversFor(policy, name, now).length > 0 ||
    approvalState(change, approvalTermsFor(policy, name, user), now) === 'valid'
  );
}

/** Whether a change that would be admitted has to be denied if its snapshot fails. */
export function needsSnapshot(draft: Pick<Decision, 'change' | 'report' | 'rulings'>, settings: Settings): boolean {
  const { change, report, rulings } = draft;
  const isEmptied = change.type === 'delete' && report.total === 0;
  if (settings.snapshots === 'required') return isEmptied || losesData(draft) || changesValues(draft);
  if (settings.snapshots !== undefined || settings.mode === 'warn') return false;
  if (isEmptied) return deletionProtection(settings) === 'enforce';
  const lifted = { report, rulings: rulings.filter(({ action, waiver }) => action === 'deny' || waiver) };
  return losesData(lifted) || changesValues(lifted);
}

/** The waivers that lifted something, each once. A denied change uses none. */
export function waiversUsed({ verdict, rulings }: Decision): Waiver[] {
  return verdict === 'deny' ? [] : [...new Set(rulings.flatMap(({ waiver }) => waiver ?? []))];
}

function rulesAtStake({ rulings, report }: Pick<Decision, 'rulings' | 'report'>): RuleId[] {
  const isUnsettled = rulings.some(({ rule }) => rule === 'check-incomplete');
  const open = isUnsettled ? (report.gap?.open ?? []) : [];
  return [...rulings.filter(({ count }) => count !== 0), ...open].map(({ rule }) => rule);
}

function verdictOn(
  change: Change,
  rulings: Ruling[],
  { mode }: Settings,
  { policy, user, now }: Circumstances,
): Verdict {
  const denials = rulings.filter(({ action }) => action === 'deny');
  if (denials.length === 0) return { verdict: rulings.length > 0 ? 'warn' : 'allow', rulings };
  if (mode === 'warn') {
    const soften = (ruling: Ruling): Ruling => ({ ...ruling, action: 'warn', wouldDeny: ruling.action === 'deny' });
    return { verdict: 'warn', rulings: rulings.map(soften), softened: true };
  }
  if (denials.some(isFixed)) return { verdict: 'deny', rulings };
  const terms = approvalTermsFor(policy, change.before.metadata.name, user);
  if (allowsNone(terms)) return { verdict: 'deny', rulings, noApprovals: true };
  const state = approvalState(change, terms, now);
  if (state === 'valid') return { verdict: 'approved', rulings };
  // A CRD from a file has no UID to tie an approval to.
  if (!change.before.metadata.uid) return { verdict: 'deny', rulings };
  const approval = { token: approvalToken(change, terms, now), state, approvers: terms.approvers };
  return { verdict: 'deny', rulings, approval };
}

/** A missing snapshot denies a change that needs one, whatever would have let it through. */
function givenSnapshot(verdict: Verdict, change: Change, report: Report, circumstances: Circumstances): Verdict {
  const { policy, user, now, snapshot } = circumstances;
  if (snapshot?.failure === undefined || verdict.verdict === 'deny') return verdict;
  const { name } = change.before.metadata;
  const settings = settingsFor(policy, name, user);
  const terms = approvalTermsFor(policy, name, user);
  const mayApprove = settings.snapshots === undefined && !allowsNone(terms);
  const state = approvalState(change, terms, now, 'without-snapshot');
  const failed: Ruling = { rule: 'snapshot-failed', reason: snapshot.failure, samples: [], action: 'warn' };
  const isNeeded = needsSnapshot({ change, report, rulings: verdict.rulings }, settings);
  if (!isNeeded || (mayApprove && state === 'valid')) {
    const admitted = isNeeded || verdict.verdict === 'approved' ? 'approved' : 'warn';
    return { ...verdict, verdict: admitted, rulings: [...verdict.rulings, failed] };
  }
  const lifted = verdict.rulings.map((ruling): Ruling => ({ ...ruling, action: 'warn' }));
  const reason = snapshot.retry ? `${snapshot.failure}, try again` : snapshot.failure;
  const denial: Verdict = { verdict: 'deny', rulings: [{ ...failed, reason, action: 'deny' }, ...lifted] };
  // People paste whatever gets them past a denial, so none is offered while waiting would do.
  if (!mayApprove || snapshot.retry) return denial;
  const token = approvalToken(change, terms, now, 'without-snapshot');
  return { ...denial, approval: { token, state, approvers: terms.approvers, withoutSnapshot: true } };
}
