import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { command, oneLine } from '../kube/text.ts';
import type { Advice } from '../rules/rule.ts';
import type { ApprovalState } from './approval.ts';
import type { Decision } from './decide.ts';

/** What is known about a denial beyond its decision. */
export interface Context {
  ownersGone?: boolean;
  /** The token that the server offers, which fits its own policy and clock. */
  approvalToken?: string;
}

const UNUSABLE: Partial<Record<ApprovalState, string>> = {
  'too-long': 'The approval on this CRD expires later than approvals.maxAge allows.',
  'other-change': 'The approval on this CRD is for another change.',
};

/** Ends with the command that approves the change. */
export function approvalAdvice(decision: Decision, { ownersGone, approvalToken }: Context): Advice[] {
  const { change, approval, noApprovals } = decision;
  if (noApprovals) return [{ text: 'The policy allows no approval here. To go ahead, add a waiver to the policy.' }];
  if (!approval) return [];
  const { users = [], groups = [] } = approval.approvers;
  const approvers = oneLine([...users, ...groups.map((group) => `group ${group}`)].join(', '));
  const remarks = [
    UNUSABLE[approval.state],
    ownersGone && 'Its owner is gone: the garbage collector will delete it as soon as it is approved.',
    approvers && `Only these may approve: ${approvers}.`,
  ];
  const annotation = `${APPROVAL_ANNOTATION}=${approvalToken ?? approval.token}`;
  const annotate = command('kubectl', 'annotate', 'crd', change.before.metadata.name, '--overwrite', annotation);
  return [...remarks.flatMap((text) => (text ? { text } : [])), { text: 'To go ahead', command: annotate }];
}
