import type { Decision } from './decide.ts';
import type { Ruling } from './rulings.ts';
import { sentence } from './sentences.ts';

export interface DecisionJson {
  crd: string;
  operation: 'update' | 'delete';
  verdict: Decision['verdict'];
  complete: boolean;
  checked: number;
  total?: number;
  findings: (Ruling & { message: string })[];
  /** The value of the annotation that approves a denied change. */
  approvalToken?: string;
}

/** A public format: add to it, but rename nothing. */
export function decisionJson(decision: Decision): DecisionJson {
  const { change, verdict, report, rulings, approval } = decision;
  return {
    crd: change.before.metadata.name,
    operation: change.type,
    verdict,
    complete: !report.gap,
    checked: report.checked,
    total: report.total,
    findings: rulings.map((ruling) => ({ ...ruling, message: sentence(ruling, decision) })),
    approvalToken: approval?.token,
  };
}
