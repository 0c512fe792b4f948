import { command } from '../kube/command.ts';
import { APPROVAL_ANNOTATION } from '../kube/names.ts';
import { oneLine } from '../kube/text.ts';
import type { Advice } from '../rules/rule.ts';
import type { ApprovalState } from './approval.ts';
import type { Decision } from './decide.ts';
import { isWaivable } from './narrowest-waiver.ts';

/** What is known about a denial beyond its decision. */
export interface Context {
  ownersGone?: boolean;
  /** A GitOps tool asked, and the server has put the denial on record. */
  fromGit?: boolean;
  /** The token that the server offers, which fits its own policy and clock. */
  approvalToken?: string;
}

const UNUSABLE: Partial<Record<ApprovalState, string>> = {
  'too-long': 'The approval on this CRD expires later than approvals.maxAge allows.',
  malformed: 'The approval on this CRD is not a token as it was printed.',
  'other-change': 'The approval on this CRD is for another change.',
};

const UNEXPLAINED_WAIVER = 'The waiver for this CRD lifts nothing while its reason is the placeholder: say why there.';

/** A waiver can be reviewed and merged with the change, which an approval cannot. */
export function waiverAdvice(decision: Decision): Advice[] {
  if (!isWaivable(decision) || decision.unexplainedWaiver) return [];
  const print = command('crd-keeper', 'status', decision.change.before.metadata.name, '--print-waiver');
  return [{ text: 'To let it through from Git, add this waiver to the policy', command: print }];
}

/** Ends with the command that approves the change. */
export function approvalAdvice(decision: Decision, { ownersGone, approvalToken }: Context): Advice[] {
  const { change, approval, noApprovals } = decision;
  const onWaiver = decision.unexplainedWaiver ? [{ text: UNEXPLAINED_WAIVER }] : [];
  if (noApprovals) {
    return [...onWaiver, { text: 'The policy allows no approval here. To go ahead, add a waiver to the policy.' }];
  }
  if (!approval) return onWaiver;
  const { users = [], groups = [] } = approval.approvers;
  const approvers = oneLine([...users, ...groups.map((group) => `group ${group}`)].join(', '));
  const remarks = [
    UNUSABLE[approval.state],
    ownersGone && 'Its owner is gone: the garbage collector will delete it as soon as it is approved.',
    approvers && `Only these may approve: ${approvers}.`,
  ];
  const annotation = `${APPROVAL_ANNOTATION}=${approvalToken ?? approval.token}`;
  const annotate = command('kubectl', 'annotate', 'crd', change.before.metadata.name, '--overwrite', annotation);
  return [
    ...onWaiver,
    ...remarks.flatMap((text) => (text ? { text } : [])),
    { text: approval.withoutSnapshot ? 'To go ahead without a snapshot' : 'To go ahead', command: annotate },
  ];
}
