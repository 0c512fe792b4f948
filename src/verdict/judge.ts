import type { Change } from '../kube/types.ts';
import { type Circumstances, type Decision, decide } from './decide.ts';
import { type EvaluateOptions, evaluate } from './evaluate.ts';
import { rulesSetTo, settingsFor } from './policy/policy.ts';
import type { ObjectSource } from './source.ts';

/** The verdict on a change, as both the webhook and the command line give it. */
export async function judge(
  change: Change,
  source: ObjectSource,
  circumstances: Circumstances,
  options: Omit<EvaluateOptions, 'ignored'> = {},
): Promise<Decision> {
  const settings = settingsFor(circumstances.policy, change.before.metadata.name, circumstances.user);
  const ignored = rulesSetTo('ignore', settings);
  return decide(change, await evaluate(change, source, { ...options, ignored }), circumstances);
}
