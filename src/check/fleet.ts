import { connect } from '../client/api.ts';
import { type ContextOutcome, inEachContext } from '../client/contexts.ts';
import { foldAcross } from '../client/fold.ts';
import { EXIT, type ExitCode } from '../util/exit.ts';
import { groupBy } from '../util/group.ts';
import { once } from '../util/once.ts';
import type { Progress } from '../util/progress.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import { type Baseline, clusterBaseline } from './baselines.ts';
import { capabilitiesOf } from './capabilities.ts';
import { checkAll } from './changes.ts';
import { chartAdder } from './chart.ts';
import { type CheckRequest, readEffects, readPolicy } from './request.ts';
import type { CheckResult, CrdResult, FindingResult, PlacedMessage } from './result.ts';
import { resultFor } from './run.ts';

/** Reads and renders the input once, and judges it in every context that matches. */
export async function checkFleet(request: CheckRequest, progress: Progress): Promise<CheckResult> {
  const policy = await readPolicy(request);
  const reach = once(() => inEachContext(request, (cluster) => clusterBaseline(connect(cluster), request, policy)));
  const reached = async (): Promise<Baseline[]> => (await reach()).flatMap(({ result }) => result ?? []);
  const capabilities = once(async () => capabilitiesOf(await reached()));
  const effects = await readEffects(request, { capabilities, progress });
  const addChart = chartAdder(request, capabilities);
  const baselines = new Map((await reach()).map((outcome) => [outcome.context, outcome]));
  let done = 0;
  const clusters = await inEachContext(request, async ({ context }) => {
    const { result: baseline, error } = baselines.get(context) ?? {};
    if (!baseline) throw new Error(error);
    const changes = await checkAll(request, await addChart(effects, baseline), baseline, { progress: () => {} });
    progress('checking clusters', ++done, baselines.size);
    return resultFor(request, changes, baseline);
  });
  return foldFleet(clusters);
}

/** One result for all clusters, in which what several have in common stands once. */
export function foldFleet(clusters: ContextOutcome<CheckResult>[]): CheckResult {
  const results = clusters.flatMap(({ result }) => result ?? []);
  const checked = clusters.flatMap(
    ({ context, result }) => result?.crds.map((crd) => ({ context, result: crd })) ?? [],
  );
  const alike = groupBy(checked, ({ result: { crd, source, operation, verdict, unchanged } }) => [
    crd,
    source,
    operation,
    verdict,
    unchanged,
  ]);
  const crds = alike.map((group) => foldCrd(group[0].result, group));
  const waivers = results.some((result) => result.waivers)
    ? mergeWaivers(results.flatMap((result) => result.waivers ?? []))
    : undefined;
  const notes = foldTexts(clusters, (result) => result.notes);
  if (waivers && results.length < clusters.length) notes.push('the waiver covers only the clusters that answered');
  if (!waivers && crds.some((crd) => crd.verdict === 'deny')) {
    notes.push('an approval holds for one cluster; --print-waiver gives one waiver for all');
  }
  return {
    policy: [...new Set(results.map(({ policy }) => policy))].join(', '),
    clusters,
    crds,
    unrendered: results[0]?.unrendered ?? [],
    notes,
    waivers,
    exitCode: Math.max(...clusters.map(({ result }) => result?.exitCode ?? EXIT.error)) as ExitCode,
  };
}

/** An approval's token and the dependents differ from cluster to cluster, and stay in each one's own result. */
function foldCrd(first: CrdResult, group: ContextOutcome<CrdResult>[]): CrdResult {
  const all = group.flatMap(({ result }) => result ?? []);
  const foldMessages = (messagesOf: (crd: CrdResult) => PlacedMessage[]): PlacedMessage[] =>
    foldAcross(group, messagesOf).map((one) => ({ ...one, message: `${one.message}${onlyOn(one.contexts, group)}` }));
  // The lines after the first have commands and a token, which hold for one cluster.
  const denials = foldTexts(group, ({ serverDenial }) => serverDenial?.lines.slice(0, 1) ?? []);
  const totals = all.flatMap(({ scan }) => scan.total ?? []);
  return {
    ...first,
    contexts: group.map(({ context }) => context),
    incomplete: all.some(({ incomplete }) => incomplete),
    scan: {
      complete: all.every(({ scan }) => scan.complete),
      checked: sum(all.map(({ scan }) => scan.checked)),
      total: totals.length === all.length ? sum(totals) : undefined,
    },
    refusals: foldMessages(({ refusals }) => refusals),
    warnings: foldMessages(({ warnings }) => warnings),
    findings: foldFindings(group),
    advice: foldAcross(group, ({ advice }) => advice),
    notes: foldTexts(group, ({ notes }) => notes),
    serverDenial: denials.length > 0 ? { rules: [], lines: denials } : undefined,
    approvalToken: undefined,
    approvalAdvice: [],
    dependents: undefined,
  };
}

/** Findings are equal if they differ only in the objects that they hit. The first cluster's objects are named. */
function foldFindings(group: ContextOutcome<CrdResult>[]): FindingResult[] {
  const found = group.flatMap(({ context, result }) => result?.findings.map((finding) => ({ context, finding })) ?? []);
  const equal = groupBy(found, ({ finding: { rule, action, version, path, reason, stranded } }) => [
    rule,
    action,
    version,
    path,
    reason,
    stranded,
  ]);
  return equal.map((same) => {
    const [{ context, finding }] = same;
    const contexts = [...new Set(same.map((one) => one.context))];
    const others = contexts.length === group.length ? 'the others' : contexts.slice(1).join(', ');
    const isUniform = same.every((one) => one.finding.line === finding.line);
    const where = isUniform ? onlyOn(contexts, group) : ` (on ${context}, and likewise on ${others})`;
    return { ...finding, contexts, line: `${finding.line}${where}` };
  });
}

function foldTexts<T>(outcomes: ContextOutcome<T>[], textsOf: (result: T) => string[]): string[] {
  const answered = outcomes.filter(({ result }) => result);
  const folded = foldAcross(answered, (result) => textsOf(result).map((text) => ({ text })));
  return folded.map(({ text, contexts }) => `${text}${onlyOn(contexts, answered)}`);
}

function onlyOn(contexts: string[], all: unknown[]): string {
  return contexts.length < all.length ? ` (on ${contexts.join(', ')})` : '';
}

/** Clusters differ in the fields that their objects hold, so only paths are gathered. */
export function mergeWaivers(waivers: Waiver[]): Waiver[] {
  return groupBy(waivers, ({ crds, rules, versions, paths }) => [crds, rules, versions, paths === undefined]).map(
    (same) => {
      const [first] = same;
      return { ...first, paths: first.paths && [...new Set(same.flatMap(({ paths = [] }) => paths))] };
    },
  );
}

function sum(numbers: number[]): number {
  return numbers.reduce((total, one) => total + one, 0);
}
