import type { Change } from '../kube/types.ts';
import { type ApprovalState, approvalRefusal, approvalState, approvalToken } from './approval.ts';
import { type Policy, type Subjects, settingsFor, type User } from './policy/policy.ts';
import type { Report } from './report.ts';
import { type Ruling, rulingsOn } from './rulings.ts';

export interface Circumstances {
  policy: Policy;
  user: User;
  /** Milliseconds since the epoch. */
  now: number;
}

export interface Decision {
  change: Change;
  report: Report;
  /** `approved` is a denial that an approval lifted. */
  verdict: 'allow' | 'warn' | 'approved' | 'deny';
  rulings: Ruling[];
  /** Warn mode turned a denial into a warning. */
  softened?: boolean;
  /** On a denial that an approval would lift. */
  approval?: { token: string; state: ApprovalState; approvers: Subjects };
}

export function decide(change: Change, report: Report, { policy, user, now }: Circumstances): Decision {
  const settings = settingsFor(policy, change.before.metadata.name, user);
  const rulings = rulingsOn(change, report, settings);
  const refusal = approvalRefusal(change, policy, user, now);
  if (refusal) rulings.unshift({ rule: 'approval-refused', reason: refusal, samples: [], action: 'deny' });
  const decision = { change, report, rulings };

  if (rulings[0]?.action !== 'deny') return { ...decision, verdict: rulings.length > 0 ? 'warn' : 'allow' };
  if (settings.mode === 'warn') {
    const warnings = rulings.map((ruling): Ruling => ({ ...ruling, action: 'warn' }));
    return { ...decision, verdict: 'warn', rulings: warnings, softened: true };
  }
  if (refusal) return { ...decision, verdict: 'deny' };
  const state = approvalState(change, policy, now);
  if (state === 'valid') return { ...decision, verdict: 'approved' };
  // A CRD from a file has no UID to tie an approval to.
  if (!change.before.metadata.uid) return { ...decision, verdict: 'deny' };
  const approvers = { users: policy.approvals?.users, groups: policy.approvals?.groups };
  return { ...decision, verdict: 'deny', approval: { token: approvalToken(change, policy, now), state, approvers } };
}
