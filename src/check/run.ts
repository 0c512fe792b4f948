/**
 * The work of `check`, and the first half of `apply` and `approve`.
 *
 * A request is read into *effects*: the CRDs that it writes and removes (`input/`). A *baseline* is what they are judged
 * against, a cluster or files. `changes.ts` checks each CRD against it, and `result.ts` makes of those facts the one
 * result that every format prints. `fleet.ts` does the same for several clusters, and folds their results.
 */
import { connect } from '../client/api.ts';
import type { Effects } from '../input/effects.ts';
import { once } from '../util/once.ts';
import type { Progress } from '../util/progress.ts';
import { type Baseline, type ClusterBaseline, clusterBaseline, emptyBaseline, fileBaseline } from './baselines.ts';
import { capabilitiesOf } from './capabilities.ts';
import { type CheckedChanges, checkAll } from './changes.ts';
import { chartAdder } from './chart.ts';
import { type CheckRequest, readEffects, readPolicy } from './request.ts';
import { type CheckResult, checkResult } from './result.ts';

export async function check(request: CheckRequest, progress: Progress): Promise<CheckResult> {
  const policy = await readPolicy(request);
  // Not before it is needed, so that a fault in a file is reported first.
  const getBaseline = once<Baseline>(() =>
    request.from ? fileBaseline(request.from, request, policy) : clusterBaseline(connect(request), request, policy),
  );
  const capabilities = once(async () => capabilitiesOf([await getBaseline()]));
  const effects = await readEffects(request, { capabilities, progress });
  const baseline =
    request.from || needsCluster(request, effects) ? await getBaseline() : emptyBaseline(request, policy);
  const withChart = await chartAdder(request, capabilities)(effects, baseline);
  return resultFor(request, await checkAll(request, withChart, baseline, { progress }), baseline);
}

/** The check that comes before a write. `apply` writes only the CRDs that the input holds, so it follows no installer. */
export async function checkBefore(
  command: 'apply' | 'approve',
  request: CheckRequest,
  progress: Progress,
): Promise<{ changes: CheckedChanges; baseline: ClusterBaseline }> {
  const applying = command === 'apply';
  const policy = await readPolicy(request);
  const getBaseline = once(() => clusterBaseline(connect(request), request, policy));
  const capabilities = once(async () => capabilitiesOf([await getBaseline()]));
  const effects = await readEffects(
    { ...request, allowUnrendered: true },
    { capabilities: applying ? undefined : capabilities, progress },
  );
  const baseline = await getBaseline();
  const withChart = await chartAdder(request, capabilities, { applying })(effects, baseline);
  return { changes: await checkAll(request, withChart, baseline, { applying, progress }), baseline };
}

export function resultFor(
  { policy, printWaiver }: CheckRequest,
  changes: CheckedChanges,
  baseline: Baseline,
): CheckResult {
  return checkResult(changes, baseline, { serverDecides: policy === undefined, printWaiver });
}

function needsCluster(request: CheckRequest, { manifests, removals, drops }: Effects): boolean {
  return Boolean(request.chart || request.delete) || manifests.length + removals.length + drops.length > 0;
}
