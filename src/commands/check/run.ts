import { connect } from '../../cluster/api.ts';
import { finish, type Outcome } from '../shared/output.ts';
import { type ChosenPolicy, clusterBaseline, fileBaseline } from './baselines.ts';
import type { ChangeFlags } from './change-flags.ts';
import { checkAll, readRequest } from './changes.ts';
import type { Baseline } from './check.ts';
import { readState } from './current-state.ts';
import { exitCodeOf, verdictLines, verdictsJson } from './verdicts.ts';

type CheckFlags = ChangeFlags & { from?: string[] };

export async function runCheck(flags: CheckFlags): Promise<void> {
  finish(flags, await checkOutcome(flags));
}

export async function checkOutcome(flags: CheckFlags): Promise<Outcome> {
  const request = await readRequest(flags);
  const api = flags.from ? undefined : connect(flags);
  const baseline = api ? await clusterBaseline(api, request.policy) : await baselineFrom(flags, request.policy);
  const all = await checkAll(flags, request, baseline, api);
  return {
    kind: 'CheckResult',
    data: verdictsJson(all, baseline),
    lines: verdictLines(all, baseline),
    exitCode: exitCodeOf(all),
  };
}

async function baselineFrom(
  { from = [], strict }: { from?: string[]; strict?: boolean },
  policy?: ChosenPolicy,
): Promise<Baseline> {
  const { crds, objects, notes } = await readState(from);
  const baseline = fileBaseline(crds, objects, policy);
  baseline.notes.push(...notes);
  if (objects.length === 0 && !strict)
    baseline.notes.push('--from holds no objects; --strict reports every risky change');
  return baseline;
}
