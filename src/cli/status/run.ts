import { denialsToWaive } from '../../audit/denials.ts';
import { type GuardStatus, status, statusExitCode } from '../../audit/status.ts';
import { mergeWaivers } from '../../check/fleet.ts';
import { connect } from '../../client/api.ts';
import { type ContextOutcome, type FleetOptions, inEachContext } from '../../client/contexts.ts';
import type { ClusterOptions } from '../../client/kubeconfig.ts';
import { EXIT } from '../../util/exit.ts';
import type { ClusterFlags } from '../shared/flags.ts';
import { type ClusterName, clusterName, clustersJson, clusterTitle } from '../shared/fleet.ts';
import { finish, type Outcome } from '../shared/output.ts';
import { waiverLines } from '../shared/waivers.ts';
import { fleetStatusLines, statusLines, waiverRemarks } from './text.ts';

const KIND = 'StatusResult';

interface StatusFlags extends ClusterFlags, FleetOptions {
  printWaiver?: boolean;
}

export async function runStatus(crds: string[], flags: StatusFlags): Promise<void> {
  const ask = async (options: ClusterOptions): Promise<GuardStatus & { cluster: ClusterName }> => {
    const api = connect(options);
    return { cluster: clusterName(api), ...(await status(api, crds)) };
  };
  const one = flags.contexts ? undefined : await ask(flags);
  const outcomes = one ? [{ context: clusterTitle(one.cluster), result: one }] : await inEachContext(flags, ask);
  const outcome: Outcome = {
    kind: KIND,
    data: one ?? { clusters: clustersJson(outcomes) },
    lines: one ? statusLines(one) : fleetStatusLines(outcomes),
    exitCode: statusExitCode(outcomes.map(({ result }) => result)),
  };
  finish(flags, flags.printWaiver ? withWaiver(outcome, outcomes, crds.length > 0) : outcome);
}

/** The waiver stands alone on stdout, so that it can be saved. */
function withWaiver(
  { kind, data, exitCode }: Outcome,
  outcomes: ContextOutcome<GuardStatus>[],
  areNamed: boolean,
): Outcome {
  const denials = outcomes.flatMap(({ result }) => (result ? denialsToWaive(result, areNamed) : []));
  const waiversToAdd = mergeWaivers(denials.flatMap(({ waivers }) => waivers));
  const isWhole = denials.length > 0 && denials.every(({ waivers }) => waivers.length > 0);
  const own = isWhole ? EXIT.ok : EXIT.found;
  return {
    kind,
    data: { ...data, waiversToAdd },
    lines: waiverLines(waiversToAdd),
    remarks: waiverRemarks(outcomes, areNamed),
    exitCode: exitCode === EXIT.error ? exitCode : own,
  };
}
