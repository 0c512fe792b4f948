import type { Api } from '../client/api.ts';
import type { ContextOutcome } from '../client/contexts.ts';
import { distinctBy } from '../impact/check.ts';
import type { Origin, SourcePosition } from '../input/origin.ts';
import type { Steps } from '../kube/documents/positions.ts';
import type { Update } from '../kube/types.ts';
import { type Dependents, dependentsSentences } from '../recovery/dependents.ts';
import type { Advice } from '../rules/rule.ts';
import { strandedAdvice } from '../rules/stranded.ts';
import { EXIT, type ExitCode } from '../util/exit.ts';
import { safeAdvice } from '../verdict/advice.ts';
import { approvalAdvice } from '../verdict/approval-advice.ts';
import type { Decision } from '../verdict/decide.ts';
import { rulingLine } from '../verdict/message.ts';
import { narrowestWaivers } from '../verdict/narrowest-waiver.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Ruling } from '../verdict/rulings.ts';
import { factsOf, sentence } from '../verdict/sentences.ts';
import type { Baseline } from './baselines.ts';
import type { CheckedChanges } from './changes.ts';
import type { Checked } from './check.ts';
import { type Conclusion, type ConclusionOptions, conclusionOf, isOnlyIncomplete } from './conclusion.ts';
import { stepsTo } from './field-steps.ts';
import { keptAdvice, keptSentence } from './kept-crd.ts';
import type { Fault } from './refusals.ts';

/** All that a check has to say. Each output format is made from this alone. */
export interface CheckResult {
  /** Where the policy is from. */
  policy: string;
  /** Absent for files, and for a fleet. */
  cluster?: Pick<Api, 'context' | 'server'>;
  /** For a fleet, each cluster's own result. The other fields then fold these. */
  clusters?: ContextOutcome<CheckResult>[];
  crds: CrdResult[];
  /** What has changed and could not be rendered. */
  unrendered: UnrenderedResult[];
  notes: string[];
  /** If they were asked for, the narrowest that let the denied changes through. */
  waivers?: Waiver[];
  exitCode: ExitCode;
}

export interface CrdResult extends Conclusion, Placement {
  crd: string;
  operation: Checked['operation'];
  unchanged: boolean;
  source?: string;
  installer?: string;
  /** For a fleet, the clusters that have this verdict. */
  contexts?: string[];
  scan: { complete: boolean; checked: number; total?: number };
  refusals: PlacedMessage[];
  warnings: PlacedMessage[];
  /** Denials first. */
  findings: FindingResult[];
  /** The safe ways forward, for a fleet with the clusters that each applies to. */
  advice: (Advice & { contexts?: string[] })[];
  /** The other way, which ends with the command that approves the change. */
  approvalAdvice: Advice[];
  ownersGone: boolean;
  dependents?: Dependents;
  notes: string[];
}

export interface Placement {
  position?: SourcePosition;
  /** Where a pull request can show it. */
  mark?: SourcePosition;
}

export interface PlacedMessage extends Placement {
  message: string;
}

export interface UnrenderedResult extends PlacedMessage {
  source: string;
  installer?: string;
}

export interface FindingResult extends Ruling, PlacedMessage {
  /** The message as the server words it in a list, with what the policy made of it and the rule. */
  line: string;
  /** For a fleet, the clusters that have it. */
  contexts?: string[];
}

export interface ResultOptions extends ConclusionOptions {
  printWaiver?: boolean;
}

export function checkResult(changes: CheckedChanges, baseline: Baseline, options: ResultOptions): CheckResult {
  const { all, notes } = changes;
  const { api, policySource: policy } = baseline;
  const crds = all.map((checked) => crdResult(checked, conclusionOf(checked, options)));
  const unrendered = changes.unrendered.map((one) => {
    return { message: one.message, source: one.source, installer: one.installer, ...placeOf(one, []) };
  });
  const cluster = api && { context: api.context, server: api.server };
  const exitCode = unrendered.length > 0 ? EXIT.error : exitCodeOf(crds);
  const result = { policy, cluster, crds, unrendered, notes, exitCode };
  if (!options.printWaiver) return result;
  const waivers = all.flatMap(({ decision }) => (decision ? narrowestWaivers(decision, baseline.now) : []));
  const left = unwaived({ ...result, waivers }).map(({ crd, incomplete }) =>
    incomplete ? `no waiver is printed for ${crd}, because its check is incomplete` : `no waiver lets ${crd} through`,
  );
  const needless = waivers.length + left.length === 0 ? ['nothing needs a waiver'] : [];
  return { ...result, waivers, notes: [...notes, ...left, ...needless] };
}

/** The changes that would still fail with the result's waivers in the policy. */
export function unwaived({ crds, waivers = [] }: CheckResult): CrdResult[] {
  const waived = new Set(waivers.flatMap((waiver) => waiver.crds));
  return crds.filter((result) => (isRejected(result) || result.incomplete) && !waived.has(result.crd));
}

export function isRejected({ verdict }: CrdResult): boolean {
  return verdict === 'deny' || verdict === 'refused';
}

/** An incomplete check outweighs a denial, since the list of denials may then be short. */
function exitCodeOf(crds: CrdResult[]): ExitCode {
  if (crds.some(({ incomplete }) => incomplete)) return EXIT.error;
  return crds.some(isRejected) ? EXIT.found : EXIT.ok;
}

function placeOf(origin: Origin | undefined, steps: Steps, update?: Update): Placement {
  const position = origin?.positionOf(steps, update);
  return { position, mark: origin?.markAt?.() ?? position };
}

function crdResult(checked: Checked, conclusion: Conclusion): CrdResult {
  const { crd, operation, unchanged = false, origin, decision, ownersGone = false, dependents } = checked;
  const { approvalToken } = conclusion;
  // A refusal that names no field goes to the first line that has changed.
  const placed = ({ message, steps = ['spec'] }: Fault): PlacedMessage => ({ message, ...placeOf(origin, steps) });
  return {
    ...conclusion,
    crd,
    operation,
    unchanged,
    source: origin?.source,
    installer: origin?.installer,
    ...placeOf(origin, []),
    scan: { complete: !decision?.report.gap, checked: decision?.report.checked ?? 0, total: decision?.report.total },
    refusals: checked.refusals.map(placed),
    warnings: checked.warnings.map(placed),
    findings: decision ? findingsOf(checked, decision) : [],
    advice: [...checked.advice.map((text) => ({ text })), ...(decision ? adviceOn(checked, decision) : [])],
    approvalAdvice: decision ? approvalAdvice(decision, { ownersGone, approvalToken }) : [],
    ownersGone,
    dependents,
    notes: notesOf(checked, conclusion),
  };
}

/** What is stranded has advice even if it is only a warning, since nothing else will ever point it out. */
function adviceOn({ kept }: Checked, decision: Decision): Advice[] {
  if (kept) return decision.verdict === 'deny' && !decision.report.gap ? keptAdvice(kept) : [];
  const ofStranded = decision.rulings.flatMap((ruling) =>
    ruling.stranded ? strandedAdvice(ruling.stranded, factsOf(ruling, decision)) : [],
  );
  return distinctBy([...ofStranded, ...safeAdvice(decision)], ({ text }) => text);
}

function findingsOf({ origin, kept }: Checked, decision: Decision): FindingResult[] {
  const { change, rulings } = decision;
  return rulings.map((ruling) => {
    const usual = sentence(ruling, decision);
    const message = kept && ruling.count ? keptSentence(kept, factsOf(ruling, decision)) : usual;
    return {
      ...ruling,
      message,
      line: rulingLine(ruling, decision).replace(usual, () => message),
      ...(change.type === 'update' ? placeOf(origin, stepsTo(change, ruling), change) : placeOf(origin, [])),
    };
  });
}

function notesOf({ notes, decision, dependents, obstacle }: Checked, { serverDenial }: Conclusion): string[] {
  const knowsBetter = serverDenial && isOnlyIncomplete(serverDenial) && !decision?.report.gap;
  return [
    ...notes,
    ...(dependents ? dependentsSentences(dependents) : []),
    ...(knowsBetter ? ['a check with your credentials is complete, and finds nothing to deny'] : []),
    ...(obstacle ? [obstacle] : []),
  ];
}
