import { connect } from '../../client/api.ts';
import { command } from '../../kube/command.ts';
import type { Loss } from '../../recovery/loss.ts';
import { lossToRescue } from '../../recovery/losses/terminating.ts';
import { EXIT } from '../../util/exit.ts';
import { boundHeap } from '../../util/heap.ts';
import { type DependentsJson, dependentsJson } from '../backup/output.ts';
import { type RestoredJson, restoredJson, resultLines } from '../restore/output.ts';
import { askAndRecover, type RecoveryFlags, recoveryExitCode, recoveryOptions } from '../restore/recovering.ts';
import { dryRunLines, finish, noteLines } from '../shared/output.ts';

interface RescueResult {
  dryRun: boolean;
  /** `dependents`: what the Terminating objects own. */
  crds: (RestoredJson & { dependents?: DependentsJson })[];
}

export async function runRescue(names: string[], flags: RecoveryFlags & { to: string }): Promise<void> {
  boundHeap();
  const api = connect(flags);
  const losses: Loss[] = [];
  for (const name of new Set(names)) losses.push(await lossToRescue(api, name, flags.to));
  const title = ({ sources: [earlier] }: Loss): string =>
    earlier ? `the rescue in ${earlier.copy.path}` : 'Terminating';
  const options = recoveryOptions(flags, { folder: flags.to, mayRollBack: false });
  const done = await askAndRecover(api, [losses], flags, { ...options, title });

  const exitCode = recoveryExitCode(done);
  const crds = done.map(({ plan, result }) => ({
    ...restoredJson(result),
    dependents: plan.dependents && dependentsJson(plan.dependents),
  }));
  const undo = command('crd-keeper', 'undo', ...names, '--to', flags.to);
  const complete = [
    ...noteLines([`objects that no finalizer held went at once; if any are missing, run "${undo}"`]),
    'The rescue is complete. Start the controller again.',
  ];
  const incomplete = [
    `The rescue is not complete. ${flags.to} holds everything: remove the cause, and run this again.`,
  ];
  const end = flags.dryRun ? dryRunLines(flags) : exitCode === EXIT.ok ? complete : incomplete;
  const data: RescueResult = { dryRun: flags.dryRun ?? false, crds };
  const lines = [
    ...resultLines(
      done.map(({ result }) => result),
      flags,
    ),
    ...end,
  ];
  finish(flags, { kind: 'RescueResult', data, lines, exitCode });
}
