import type { Change } from '../kube/types.ts';
import { type Circumstances, type Decision, decide } from './decide.ts';
import { type EvaluateOptions, evaluate } from './evaluate.ts';
import { rulesSetTo, settingsFor } from './policy/policy.ts';
import type { Finding } from './report.ts';
import type { ObjectSource } from './source.ts';

export interface JudgeOptions extends Omit<EvaluateOptions, 'ignored' | 'now'> {
  /** What the caller has found out by itself. */
  findings?: Finding[];
}

/** The decision on a change, as both the server and the command line make it. */
export async function judge(
  change: Change,
  source: ObjectSource,
  circumstances: Circumstances,
  { findings = [], ...options }: JudgeOptions = {},
): Promise<Decision> {
  const settings = settingsFor(circumstances.policy, change.before.metadata.name, circumstances.user);
  const report = await evaluate(change, source, {
    ...options,
    now: circumstances.now,
    ignored: rulesSetTo('ignore', settings),
  });
  return decide(change, { ...report, findings: [...findings, ...report.findings] }, circumstances);
}
