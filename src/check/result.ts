import { distinctBy } from '../impact/check.ts';
import type { SourcePosition } from '../input/manifests.ts';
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
import type { Fault } from './refusals.ts';

/** All that a check has to say. Each output format is made from this alone. */
export interface CheckResult {
  /** Where the policy is from. */
  policy: string;
  crds: CrdResult[];
  notes: string[];
  /** If they were asked for, the narrowest that let the denied changes through. */
  waivers?: Waiver[];
  exitCode: ExitCode;
}

export interface CrdResult extends Conclusion {
  crd: string;
  operation: Checked['operation'];
  unchanged: boolean;
  source?: string;
  position?: SourcePosition;
  scan: { complete: boolean; checked: number; total?: number };
  refusals: PlacedMessage[];
  warnings: PlacedMessage[];
  /** Denials first. */
  findings: FindingResult[];
  /** The safe ways forward. */
  advice: Advice[];
  /** The other way, which ends with the command that approves the change. */
  approvalAdvice: Advice[];
  ownersGone: boolean;
  dependents?: Dependents;
  notes: string[];
}

export interface PlacedMessage {
  message: string;
  position?: SourcePosition;
}

export interface FindingResult extends Ruling, PlacedMessage {
  /** The message as the server words it in a list, with what the policy made of it and the rule. */
  line: string;
}

export interface ResultOptions extends ConclusionOptions {
  printWaiver?: boolean;
}

export function checkResult({ all, notes }: CheckedChanges, baseline: Baseline, options: ResultOptions): CheckResult {
  const crds = all.map((checked) => crdResult(checked, conclusionOf(checked, options)));
  const result = { policy: baseline.policySource, crds, notes, exitCode: exitCodeOf(crds) };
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

function crdResult(checked: Checked, conclusion: Conclusion): CrdResult {
  const { crd, operation, unchanged = false, origin, decision, ownersGone = false, dependents } = checked;
  const { approvalToken } = conclusion;
  const placed = ({ message, steps = [] }: Fault): PlacedMessage => ({ message, position: origin?.positionOf(steps) });
  return {
    ...conclusion,
    crd,
    operation,
    unchanged,
    source: origin?.source,
    position: origin?.positionOf([]),
    scan: { complete: !decision?.report.gap, checked: decision?.report.checked ?? 0, total: decision?.report.total },
    refusals: checked.refusals.map(placed),
    warnings: checked.warnings.map(placed),
    findings: decision ? findingsOf(checked, decision) : [],
    advice: [...checked.advice.map((text) => ({ text })), ...(decision ? adviceOn(decision) : [])],
    approvalAdvice: decision ? approvalAdvice(decision, { ownersGone, approvalToken }) : [],
    ownersGone,
    dependents,
    notes: notesOf(checked, conclusion),
  };
}

/** What is stranded has advice even if it is only a warning, since nothing else will ever point it out. */
function adviceOn(decision: Decision): Advice[] {
  const ofStranded = decision.rulings.flatMap((ruling) =>
    ruling.stranded ? strandedAdvice(ruling.stranded, factsOf(ruling, decision)) : [],
  );
  return distinctBy([...ofStranded, ...safeAdvice(decision)], ({ text }) => text);
}

function findingsOf({ origin }: Checked, decision: Decision): FindingResult[] {
  const { change, rulings } = decision;
  return rulings.map((ruling) => ({
    ...ruling,
    message: sentence(ruling, decision),
    line: rulingLine(ruling, decision),
    position: origin?.positionOf(change.type === 'update' ? stepsTo(change, ruling) : []),
  }));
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
