import type { CheckResult, CrdResult } from '../../check/result.ts';
import { crdLines, detailLines } from '../check/formats/text.ts';
import { type Line, noteLines } from '../shared/output.ts';

/** The check's result, in which each change that an approval lets through is said to be `status`, and not "denied". */
export function approvalLines({ crds, notes }: CheckResult, status: string): Line[] {
  return [...crds.flatMap((crd) => (crd.approvalToken ? lossLines(crd, status) : crdLines(crd))), ...noteLines(notes)];
}

/** The ways forward are left out, since this is one of them. */
function lossLines(result: CrdResult, status: string): Line[] {
  const remarks = result.ownersGone ? ['Its owner is gone, so the garbage collector will delete it at once.'] : [];
  return [{ text: `${result.crd}: ${result.operation} ${status}`, tone: 'warning' }, ...detailLines(result, remarks)];
}
