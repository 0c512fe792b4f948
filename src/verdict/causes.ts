import { APPROVAL_TOKEN_CAUSE, RETRY_CAUSE, type StatusCause } from '../kube/causes.ts';
import { clip, withoutRecreateTrigger } from '../kube/text.ts';
import type { Decision } from './decide.ts';
import { sentence } from './sentences.ts';

/** A denial as data, for `status.details.causes`. Findings that only warn are left out. */
export function denialCauses(decision: Decision): StatusCause[] {
  const { rulings, approval, report, snapshot } = decision;
  const causes = rulings
    .filter(({ action }) => action === 'deny')
    .map((ruling) => ({
      reason: ruling.rule,
      field: ruling.path && withoutRecreateTrigger(clip(ruling.path, 1000)),
      message: withoutRecreateTrigger(sentence(ruling, decision)),
    }));
  const isTemporary = ({ reason }: StatusCause): boolean =>
    (reason === 'check-incomplete' && report.gap?.retry === true) ||
    (reason === 'snapshot-failed' && snapshot?.retry === true);
  return [
    ...causes,
    ...(approval ? [{ reason: APPROVAL_TOKEN_CAUSE, message: approval.token }] : []),
    ...causes.filter(isTemporary).map(({ message }) => ({ reason: RETRY_CAUSE, message })),
  ];
}
