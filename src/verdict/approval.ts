/**
 * An approval is a token in an annotation of the CRD: `OPERATION.DIGEST.EXPIRY`. It is no secret. What counts is who
 * may set the annotation.
 *
 * It is used once. A delete ends the UID that the digest covers. An update could be rolled back and made again, so the
 * mutating webhook lists the token in a second annotation, within the very write that uses it. A dry run or a write
 * that fails therefore uses nothing up, and every replica and command sees the same list. The digest leaves out the
 * CRD's generation, because an injector that rotates the conversion `caBundle` raises it, and would void the token.
 *
 * The approval to go ahead without a snapshot has the same form and another digest. It approves the change too.
 */

import { changeDigest } from '../kube/change.ts';
import { APPROVAL_ANNOTATION, USED_APPROVALS_ANNOTATION } from '../kube/names.ts';
import { timestamp } from '../kube/time.ts';
import type { Change, Crd, Update } from '../kube/types.ts';
import { type ApprovalTerms, allowsNone, approvalTermsFor, whyNotApprover } from './policy/approval-terms.ts';
import type { Policy, User } from './policy/policy.ts';

/** A token made by one replica or laptop is checked against another's clock. */
const CLOCK_SKEW_MS = 5 * 60_000;
const TOKEN = /^(delete|update)\.([0-9a-f]{24})\.(\d{4,}-\d\d-\d\dT\d\d:\d\d:\d\dZ)$/;

export interface Approval {
  token: string;
  operation: Change['type'];
  digest: string;
  /** Milliseconds since the epoch. */
  expiry: number;
}

/** An approval that has expired or has been used is `absent`. */
export type ApprovalState = 'valid' | 'too-long' | 'other-change' | 'malformed' | 'absent';

export type ApprovalScope = 'change' | 'without-snapshot';

/** Such as `delete.<digest>.2027-01-31T12:00:00Z`. */
export function approvalToken(
  change: Change,
  { maxAgeMs }: ApprovalTerms,
  now: number,
  scope: ApprovalScope = 'change',
): string {
  const tokenUntil = (expiry: number): string => `${change.type}.${digestOf(change, scope)}.${timestamp(expiry)}`;
  const used = usedTokens(change.before);
  let expiry = now + maxAgeMs;
  // Only the expiry tells two approvals of one change apart.
  while (used.includes(tokenUntil(expiry))) expiry += 1000;
  return tokenUntil(expiry);
}

/** Looks at the live CRD's annotation, and at the one that arrives with an update. */
export function approvalState(
  change: Change,
  terms: ApprovalTerms,
  now: number,
  scope: ApprovalScope = 'change',
): ApprovalState {
  const states = tokensIn(change).map((token): ApprovalState => {
    const approval = parseToken(token);
    if (!approval) return token === '' ? 'absent' : 'malformed';
    if (isSpent(approval, change.before, now)) return 'absent';
    if (!isFor(approval, change)) return 'other-change';
    if (scope === 'without-snapshot' && approval.digest !== digestOf(change, scope)) return 'absent';
    return lastsTooLong(approval, terms, now) ? 'too-long' : 'valid';
  });
  return (
    (['valid', 'too-long', 'other-change', 'malformed'] as const).find((state) => states.includes(state)) ?? 'absent'
  );
}

/** The approval on a live CRD, if it may still let a change through. */
export function openApproval(crd: Crd, policy: Policy, now: number): Approval | undefined {
  const approval = parseToken(tokenOn(crd) ?? '');
  const terms = approvalTermsFor(policy, crd.metadata.name, {});
  if (!approval || isSpent(approval, crd, now) || allowsNone(terms) || lastsTooLong(approval, terms, now)) {
    return undefined;
  }
  // Which update a digest stands for cannot be told from the CRD alone.
  if (approval.operation === 'update') return approval;
  return isFor(approval, { type: 'delete', before: crd }) ? approval : undefined;
}

/** The value that the change writes to the annotation, if it writes one. */
export function approvalSetBy(change: Change): string | undefined {
  const token = change.type === 'update' ? tokenOn(change.after) : undefined;
  return token === tokenOn(change.before) ? undefined : token;
}

/** Why the user may not write the approval that this change sets, if it sets one. */
export function approvalRefusal(change: Change, terms: ApprovalTerms, user: User, now: number): string | undefined {
  const token = approvalSetBy(change);
  if (token === undefined) return undefined;
  return whyNotApprover(terms, user) ?? flawOf(token, terms, now);
}

/** An empty value withdraws an approval, as removing the annotation does. */
function flawOf(token: string, terms: ApprovalTerms, now: number): string | undefined {
  const approval = parseToken(token);
  // Refused now, because it would become valid later.
  if (approval) return lastsTooLong(approval, terms, now) ? 'it expires later than approvals.maxAge allows' : undefined;
  if (token === '') return undefined;
  // Argo CD ends the denial, and so the command, with a full stop.
  return parseToken(token.replace(/\.$/, ''))
    ? 'the full stop at its end is not part of the token, so set it again without'
    : 'it is not a token as a denial prints it, which has the form OPERATION.DIGEST.EXPIRY and ends in Z';
}

/**
 * The list of used approvals as it must be after the update. A token is for one step from one spec, so any step away
 * from that spec uses it up. That way a rollback catches a token whose own update went unrecorded.
 */
export function nextUsedApprovals(update: Update, now: number): string | undefined {
  const carried = tokensIn(update).filter((token) => parseToken(token)?.operation === 'update');
  const spent = carried.length === 0 || changesNothing(update) ? [] : carried;
  const mayStillCount = (token: string): boolean => (parseToken(token)?.expiry ?? 0) + CLOCK_SKEW_MS > now;
  return [...new Set([...usedTokens(update.before), ...spent])].filter(mayStillCount).join(',') || undefined;
}

/** Nothing that a digest covers, that is. Labels, annotations and the `caBundle` may change. */
function changesNothing(update: Update): boolean {
  return changeDigest(update) === changeDigest({ ...update, after: update.before });
}

function parseToken(token: string): Approval | undefined {
  const [, operation, digest, time = ''] = TOKEN.exec(token) ?? [];
  const expiry = Date.parse(time);
  return digest && !Number.isNaN(expiry)
    ? { token, operation: operation as Change['type'], digest, expiry }
    : undefined;
}

function isSpent({ token, operation, expiry }: Approval, live: Crd, now: number): boolean {
  const isUsed = operation === 'delete' ? Boolean(live.metadata.deletionTimestamp) : usedTokens(live).includes(token);
  return isUsed || expiry <= now;
}

function lastsTooLong({ expiry }: Approval, { maxAgeMs }: ApprovalTerms, now: number): boolean {
  return expiry > now + maxAgeMs + CLOCK_SKEW_MS;
}

function isFor({ operation, digest }: Approval, change: Change): boolean {
  return (
    operation === change.type && [digestOf(change, 'change'), digestOf(change, 'without-snapshot')].includes(digest)
  );
}

/** Each scope has its own stretch of the change's SHA-256. */
function digestOf(change: Change, scope: ApprovalScope): string {
  return scope === 'change' ? changeDigest(change).slice(0, 24) : changeDigest(change).slice(24, 48);
}

function tokensIn(change: Change): string[] {
  const crds = change.type === 'update' ? [change.after, change.before] : [change.before];
  return crds.flatMap((crd) => tokenOn(crd) ?? []);
}

function tokenOn(crd: Crd): string | undefined {
  return crd.metadata.annotations?.[APPROVAL_ANNOTATION];
}

function usedTokens(crd: Crd): string[] {
  return crd.metadata.annotations?.[USED_APPROVALS_ANNOTATION]?.split(',') ?? [];
}
