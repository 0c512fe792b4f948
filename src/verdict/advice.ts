import { distinctBy } from '../impact/check.ts';
import { command } from '../kube/command.ts';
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

/** The way back from a loss that was admitted, and the way to be rid of what is held. */
export function undoAdvice({ change, snapshot, takesEffect }: Decision): Advice[] {
  if (!takesEffect || !snapshot) return [];
  const { id, hold } = snapshot;
  const { name } = change.before.metadata;
  const advice: Advice[] = [];
  const owned = 'volume claims, Secrets, ConfigMaps and custom resources that its objects owned';
  if (id) {
    advice.push({
      text: 'A snapshot was taken. To take this back',
      command: command('crd-keeper', 'undo', name, '--snapshot', id),
    });
  }
  if (hold && 'failure' in hold) advice.push({ text: `The ${owned} are not held: ${hold.failure}` });
  else if (hold) {
    advice.push({
      text: `The ${owned} are held until ${hold.until}. To let them go now`,
      command: command('crd-keeper', 'release', name),
    });
  }
  return advice;
}
