/** What `undo`, `restore` and `rescue` share: they show the plan, ask, and run the engine. */
import type { Api } from '../../client/api.ts';
import type { Loss } from '../../recovery/loss.ts';
import { type LossPlan, needsRun, planRecovery, type RecoveryOptions, type RecoveryPlan } from '../../recovery/plan.ts';
import { recover } from '../../recovery/recover.ts';
import { emptyResult, type Recovered } from '../../recovery/result.ts';
import { EXIT, type ExitCode } from '../../util/exit.ts';
import { confirm } from '../shared/confirm.ts';
import type { WriteFlags } from '../shared/flags.ts';
import { writeLines } from '../shared/output.ts';
import { withProgress } from '../shared/progress.ts';
import { type PlanWording, planLines } from './plan-text.ts';

export interface RecoveryFlags extends WriteFlags {
  overwrite?: boolean;
  createNamespace?: boolean;
  skipUnlisted?: boolean;
}

export interface PlanAndResult<L extends Loss> {
  loss: L;
  plan: LossPlan;
  result: Recovered;
}

export function recoveryOptions(
  flags: RecoveryFlags,
  own: Pick<RecoveryOptions, 'folder' | 'mayRollBack'>,
): RecoveryOptions {
  const { overwrite, dryRun, createNamespace: createNamespaces, skipUnlisted } = flags;
  return { overwrite, dryRun, createNamespaces, skipUnlisted, ...own };
}

/** Each round is planned again when its turn comes. With `ifNeeded`, losses that lack nothing are not asked about. */
export async function askAndRecover<L extends Loss>(
  api: Api,
  rounds: L[][],
  flags: RecoveryFlags,
  options: RecoveryOptions & PlanWording<L> & { ifNeeded?: boolean },
): Promise<PlanAndResult<L>[]> {
  const plan = (losses: L[]): Promise<RecoveryPlan> =>
    withProgress((progress) => planRecovery(api, losses, options, progress));
  const planned: RecoveryPlan[] = [];
  for (const losses of rounds) planned.push(await plan(losses));
  const all = planned.flatMap(({ losses }) => losses);
  if (all.length === 1 && all[0]?.refusal) throw new Error(all[0].refusal);
  if (options.ifNeeded && !all.some((one) => needsRun(one, options))) {
    return all.map((one) => ({ loss: one.loss as L, plan: one, result: emptyResult(one.loss.crd) }));
  }

  const lines = planLines(all, options as RecoveryOptions & PlanWording<Loss>);
  writeLines(flags.output === 'json' ? process.stderr : process.stdout, lines);
  await confirm(flags, api, flags.overwrite ? ['Objects that exist with other content will be overwritten.'] : []);
  const done: PlanAndResult<L>[] = [];
  for (const [round, losses] of rounds.entries()) {
    const current = round === 0 ? (planned[0] as RecoveryPlan) : await plan(losses);
    const results = await withProgress((progress) => recover(api, current, options, progress));
    for (const [index, result] of results.entries()) {
      done.push({ loss: losses[index] as L, plan: current.losses[index] as LossPlan, result });
    }
  }
  return done;
}

export function recoveryExitCode(done: { result: Recovered }[]): ExitCode {
  return done.some(({ result }) => result.failures.length > 0) ? EXIT.error : EXIT.ok;
}
