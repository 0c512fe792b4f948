import parseDuration from 'parse-duration';
import {
  type Approvals,
  applies,
  type Exception,
  includesUser,
  type Policy,
  type Subjects,
  type User,
} from './policy.ts';

/** Who may approve changes to one CRD, and for how long. */
export interface ApprovalTerms {
  /** With neither list, whoever may edit the CRD. With empty lists, nobody. */
  approvers: Subjects;
  maxAgeMs: number;
}

const NOBODY: Approvals = { users: [] };
/** Ten years. It keeps an expiry a date that can be written. */
const LONGEST_MS = 3650 * 86_400_000;

export function approvalTermsFor(policy: Policy, crdName: string, user: User): ApprovalTerms {
  // An exception that is made for some callers must not free them from the approvers that a later one names.
  const counts = (exception: Exception): boolean => exception.approvals !== undefined || !namesCallers(exception);
  const chosen = policy.exceptions?.find((exception) => counts(exception) && applies(exception, crdName, user));
  const own = chosen?.approvals === 'none' ? NOBODY : (chosen?.approvals ?? {});
  const { users, groups } = own.users || own.groups ? own : (policy.approvals ?? {});
  return { approvers: { users, groups }, maxAgeMs: durationMs(own.maxAge ?? policy.approvals?.maxAge ?? '24h') };
}

export function allowsNone({ approvers: { users, groups } }: Pick<ApprovalTerms, 'approvers'>): boolean {
  return Boolean(users || groups) && !users?.length && !groups?.length;
}

/** Why the user may not set an approval, if so. */
export function whyNotApprover(terms: ApprovalTerms, user: User): string | undefined {
  if (allowsNone(terms)) return 'the policy allows no approval here';
  return includesUser(terms.approvers, user) ? undefined : `${user.username ?? 'this user'} is not an approver`;
}

export function namesCallers({ users, groups }: Exception): boolean {
  return Boolean(users || groups);
}

export function durationMs(text: string): number {
  return Math.min(parseDuration(text) ?? 0, LONGEST_MS);
}
