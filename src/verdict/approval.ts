import parseDuration from 'parse-duration';
import { changeDigest } from '../kube/change.ts';
import { memoize } from '../kube/json.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import type { Change, Crd } from '../kube/types.ts';
import { includesUser, type Policy, type User } from './policy/policy.ts';

/** A token made by one replica or laptop is checked against another's clock. */
const CLOCK_SKEW_MS = 60_000;
const TOKEN = /^((?:delete|update)\.[0-9a-f]{24})\.(\d{4,}-\d\d-\d\dT\d\d:\d\d:\d\dZ)$/;

export const maxAgeMs = memoize((policy: Policy): number =>
  Math.min(parseDuration(policy.approvals?.maxAge ?? '24h') ?? 0, 3650 * 86_400_000),
);

/** Such as `delete.<digest>.2027-01-31T12:00:00Z`. It is no secret: what counts is who may set the annotation. */
export function approvalToken(change: Change, policy: Policy, now: number): string {
  return `${subjectOf(change)}.${new Date(now + maxAgeMs(policy)).toISOString().slice(0, 19)}Z`;
}

export type ApprovalState = 'valid' | 'absent' | 'expired' | 'too-long' | 'other-change';

/** Looks at the live CRD's annotation, and at the one that arrives with an update. */
export function approvalState(change: Change, policy: Policy, now: number): ApprovalState {
  const crds = change.type === 'update' ? [change.after, change.before] : [change.before];
  const values = crds.flatMap((crd) => annotationOf(crd) ?? []);
  if (values.length === 0) return 'absent';
  const subject = subjectOf(change);
  const states = values.map((value): ApprovalState => {
    const token = parseToken(value);
    if (token?.subject !== subject) return 'other-change';
    if (token.expiry <= now) return 'expired';
    return lastsTooLong(token, policy, now) ? 'too-long' : 'valid';
  });
  return states.includes('valid') ? 'valid' : (states.find((state) => state !== 'other-change') ?? 'other-change');
}

/** Why the user may not write the approval that this change sets, if it sets one. */
export function approvalRefusal(change: Change, policy: Policy, user: User, now: number): string | undefined {
  const value = change.type === 'update' ? annotationOf(change.after) : undefined;
  if (value === undefined || value === annotationOf(change.before)) return undefined;
  if (!includesUser(policy.approvals ?? {}, user)) return `${user.username ?? 'this user'} is not an approver`;
  // Refused now, because it would become valid later.
  const token = parseToken(value);
  return token && lastsTooLong(token, policy, now) ? 'it expires later than approvals.maxAge allows' : undefined;
}

interface Token {
  subject: string;
  expiry: number;
}

function parseToken(value: string): Token | undefined {
  const [, subject, time = ''] = TOKEN.exec(value) ?? [];
  const expiry = Date.parse(time);
  return subject && !Number.isNaN(expiry) ? { subject, expiry } : undefined;
}

function lastsTooLong({ expiry }: Token, policy: Policy, now: number): boolean {
  return expiry > now + maxAgeMs(policy) + CLOCK_SKEW_MS;
}

function subjectOf(change: Change): string {
  return `${change.type}.${changeDigest(change).slice(0, 24)}`;
}

function annotationOf(crd: Crd): string | undefined {
  return crd.metadata.annotations?.[APPROVAL_ANNOTATION];
}
