import { distinctBy } from '../impact/check.ts';
import { command } from '../kube/text.ts';
import { RULE } from '../rules/all.ts';
import type { Advice } from '../rules/rule.ts';
import type { Decision } from './decide.ts';
import { helmAdvice } from './helm-advice.ts';
import { factsOf } from './sentences.ts';

/** The safe ways forward from a denial. */
export function safeAdvice(decision: Decision): Advice[] {
  const { change, verdict } = decision;
  const isDeniedDelete = verdict === 'deny' && change.type === 'delete';
  return [...ruleAdvice(decision), ...(isDeniedDelete ? helmAdvice(change.before) : [])];
}

/** The safe ways forward that the denying rules know of. */
export function ruleAdvice(decision: Decision): Advice[] {
  const denials = decision.verdict === 'deny' ? decision.rulings.filter(({ action }) => action === 'deny') : [];
  const advice = denials.flatMap((ruling) => RULE[ruling.rule].advice(factsOf(ruling, decision)));
  return distinctBy(advice, ({ text }) => text);
}

/** The way back from a loss that was admitted after a snapshot. */
export function undoAdvice({ change, snapshot, takesEffect }: Decision): Advice[] {
  if (!takesEffect || !snapshot?.id) return [];
  const undo = command('crd-keeper', 'undo', change.before.metadata.name, '--snapshot', snapshot.id);
  return [{ text: 'A snapshot was taken. To take this back', command: undo }];
}
