import { distinctBy } from '../impact/check.ts';
import { command } from '../kube/text.ts';
import { RULE } from '../rules/all.ts';
import type { Advice } from '../rules/rule.ts';
import { approvalAdvice, type Context } from './approval-advice.ts';
import type { Decision } from './decide.ts';
import { helmAdvice } from './helm-advice.ts';
import { factsOf } from './sentences.ts';

/** The safe ways forward from a denial. */
export function safeAdvice(decision: Decision): Advice[] {
  const { change, rulings, verdict } = decision;
  if (verdict !== 'deny') return [];
  const denials = rulings.filter(({ action }) => action === 'deny');
  const ofRules = denials.flatMap((ruling) => RULE[ruling.rule].advice(factsOf(ruling, decision)));
  return [...distinctBy(ofRules, ({ text }) => text), ...(change.type === 'delete' ? helmAdvice(change.before) : [])];
}

/** Every way forward from a denial, safest first, so that the approval comes last. */
export function waysForward(decision: Decision, context: Context = {}): Advice[] {
  return [...safeAdvice(decision), ...approvalAdvice(decision, context)];
}

/** The way back from a loss that was admitted after a snapshot. */
export function undoAdvice({ change, snapshot, takesEffect }: Decision): Advice[] {
  if (!takesEffect || !snapshot?.id) return [];
  const undo = command('crd-keeper', 'undo', change.before.metadata.name, '--snapshot', snapshot.id);
  return [{ text: 'A snapshot was taken. To take this back', command: undo }];
}
