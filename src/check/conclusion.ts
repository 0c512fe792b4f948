import type { Denial } from '../cluster/denial.ts';
import type { Decision } from '../verdict/decide.ts';
import type { Checked } from './check.ts';

export type CheckVerdict = Decision['verdict'] | 'refused';

/** What the facts about one change come to. */
export interface Conclusion {
  verdict: CheckVerdict;
  /** It may be worse than it looks, because something could not be checked. */
  incomplete: boolean;
  /** The server's denial, if the check's own decision is not one too. */
  serverDenial?: Denial;
  /** The approval that lifts the denial, if one does. */
  approvalToken?: string;
}

export interface ConclusionOptions {
  /** False if the user asks what another policy would decide, so that the server's verdict does not count. */
  serverDecides: boolean;
}

export function conclusionOf(checked: Checked, { serverDecides }: ConclusionOptions): Conclusion {
  const { refusals, decision, denial, warnings } = checked;
  if (refusals.length > 0) return { verdict: 'refused', incomplete: false };

  const own = decision?.verdict ?? 'allow';
  const serverDenial = own === 'deny' ? undefined : denial;
  const deniedByServer = serverDecides && serverDenial !== undefined;
  const incomplete = (deniedByServer && isOnlyIncomplete(serverDenial)) || hasOpenDenial(decision);

  // The server's token fits its own policy and clock.
  const approvalToken = decision?.approval
    ? (denial?.approvalToken ?? decision.approval.token)
    : serverDenial?.approvalToken;
  const warned = own === 'allow' && warnings.length > 0 ? 'warn' : own;
  return { verdict: deniedByServer ? 'deny' : warned, incomplete, serverDenial, approvalToken };
}

/** Whether the server denies only because it could not tell. */
export function isOnlyIncomplete({ rules }: Denial): boolean {
  return rules.length > 0 && rules.every((rule) => rule === 'check-incomplete');
}

/** Not if only a warning could have been missed, or if the change is approved anyway. Warn mode is no excuse. */
function hasOpenDenial(decision?: Decision): boolean {
  if (!decision || decision.verdict === 'approved') return false;
  return decision.rulings.some(
    ({ rule, action }) => rule === 'check-incomplete' && (action === 'deny' || decision.softened),
  );
}
