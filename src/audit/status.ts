import type { Api } from '../client/api.ts';
import { EXIT, type ExitCode } from '../util/exit.ts';
import { matches } from '../util/patterns.ts';
import type { Settings } from '../verdict/policy/policy.ts';
import type { ClusterCheck, ServerState } from './check.ts';
import { guardDown, policyInvalid, waiverUnexplained } from './checks/guard.ts';
import { guardHoldsMissing, guardMutationMissing } from './checks/rights.ts';
import { openDenials, type RecordedDenial, warnModeDenials } from './denials.ts';
import { type Exemptions, exemptionsIn } from './exemptions.ts';
import { type RankedFinding, ranked } from './finding.ts';
import { type OpenHold, openHolds } from './holds.ts';
import { type RecentLoss, recentLosses } from './losses.ts';
import { type Omissions, openCluster } from './open.ts';
import { readRecord } from './record/read.ts';

const CHECKS: ClusterCheck[] = [guardDown, guardMutationMissing, guardHoldsMissing, policyInvalid, waiverUnexplained];

/** What the server is doing now. Unlike an audit, it reads no object. */
export interface GuardStatus extends Exemptions, Omissions {
  serverState: ServerState['state'];
  /** The policy's own, which an exception may override. Absent if the policy is not known. */
  mode?: Settings['mode'];
  /** What is wrong with the server or its policy. */
  problems: RankedFinding[];
  denied: RecordedDenial[];
  wouldDeny: RecordedDenial[];
  losses: RecentLoss[];
  holds: OpenHold[];
}

/** With no `patterns`, it is about every CRD. */
export async function status(api: Api, patterns: string[]): Promise<GuardStatus> {
  const selects = (crd: string): boolean => patterns.length === 0 || matches(patterns, crd);
  const { cluster, attempt, omissions } = await openCluster(api, selects);
  const entries = (await attempt("the server's recent decisions", () => readRecord(cluster))) ?? [];
  const losses = (await attempt('what was lost', () => recentLosses(entries, cluster))) ?? [];
  const holds = (await attempt('holds', () => openHolds(cluster))) ?? [];
  const problems = await Promise.all(CHECKS.map(({ subject, run }) => attempt(subject, () => run(cluster))));
  const known = [
    ...cluster.crds.map(({ metadata }) => metadata.name),
    ...[...entries, ...losses, ...holds].map(({ crd }) => crd),
  ];
  for (const pattern of patterns.filter((one) => !known.some((crd) => matches([one], crd)))) {
    cluster.note(`no CRD matches ${pattern}`);
  }
  const { policy } = cluster.guard;
  return {
    serverState: cluster.server.state,
    mode: policy && (policy.mode ?? 'enforce'),
    problems: ranked(problems.flatMap((findings) => findings ?? [])),
    denied: openDenials(entries, cluster),
    wouldDeny: warnModeDenials(entries),
    losses,
    holds,
    ...exemptionsIn(cluster),
    ...omissions(),
  };
}

/** Denials and losses are the server at work, so only a fault of its own counts. A cluster that failed is undefined. */
export function statusExitCode(results: (GuardStatus | undefined)[]): ExitCode {
  if (results.some((result) => !result || result.gaps.length > 0)) return EXIT.error;
  return results.some((result) => result?.problems.length) ? EXIT.found : EXIT.ok;
}
