import { clip, oneLine, withoutRecreateTrigger } from '../kube/text.ts';
import { RULE } from '../rules/all.ts';
import type { Advice } from '../rules/rule.ts';
import { ruleAdvice, undoAdvice } from './advice.ts';
import { approvalAdvice, type Context, waiverAdvice } from './approval-advice.ts';
import type { Decision } from './decide.ts';
import { helmAdvice } from './helm-advice.ts';
import type { Ruling } from './rulings.ts';
import { sentence } from './sentences.ts';

/** The server's limit. The command line prints every finding. */
const MAX_FINDINGS = 20;
/** Past 4,096 characters in all, the API server cuts every warning to 256. */
const WARNINGS_LENGTH = 4000;
const WARNING_LENGTH = 600;
const WAIVER_REASON_LENGTH = 300;

/** A line for each ruling, and for a denial the ways forward. Empty for a plain admission. */
export function decisionLines(decision: Decision, context: Context = {}, limit = Number.POSITIVE_INFINITY): string[] {
  const shown = eachRuleFirst(decision.rulings).slice(0, limit);
  const lines = decision.rulings
    .filter((ruling) => shown.includes(ruling))
    .map((ruling) => rulingLine(ruling, decision));
  const hidden = decision.rulings.length - shown.length;
  if (hidden > 0) lines.push(`... and ${hidden} more, which "crd-keeper check" lists`);
  if (decision.verdict !== 'deny') return lines;
  const beside = ({ text, command }: Advice): string => (command ? `${text}:  ${command}` : text);
  const below = ({ text, command }: Advice): string[] => (command ? [`${text}:`, `  ${command}`] : [text]);
  const ways = [...ruleAdvice(decision), ...(context.fromGit ? waiverAdvice(decision) : [])];
  return [...lines, ...ways.map(beside), ...approvalAdvice(decision, context).flatMap(below)];
}

export function denialMessage(decision: Decision, context: Context = {}): string {
  return withoutRecreateTrigger(decisionLines(decision, context, MAX_FINDINGS).join('\n'));
}

/** An admission as single lines, since the API server drops a warning that has a line break. */
export function warningLines(decision: Decision): string[] {
  const rulings = eachRuleFirst(decision.rulings).slice(0, MAX_FINDINGS);
  const lines = rulings.map((ruling) => rulingLine(ruling, decision, WARNING_LENGTH));
  const lead = (decision.takesEffect && rulings.find(({ rule }) => RULE[rule].losesData)) || rulings[0];
  // The delete of a CRD that has just been emptied has no ruling, and still a way back.
  const wayLines = undoAdvice(decision).map((advice) => `${lead ? `[${lead.rule}] ` : ''}${inWarning(advice)}`);
  const rules = new Set(rulings.map(({ rule }) => rule)).size;
  const kept = new Set(fitWarnings([...lines.slice(0, rules), ...wayLines, ...lines.slice(rules)]));
  return [...lines, ...wayLines].filter((line) => kept.has(line)).map(withoutRecreateTrigger);
}

/**
 * When Helm is refused a delete, it hides the message and prints the warnings. So the denial goes in one warning, and
 * the advice on the release, which is the same for all of its CRDs, goes before it only `withRelease`.
 */
export function helmDenialWarnings(decision: Decision, context: Context, withRelease: boolean): string[] {
  const [lead] = decision.rulings;
  if (!lead) return [];
  const release = withRelease ? helmAdvice(decision.change.before) : [];
  const denial = [rulingLine(lead, decision, WARNING_LENGTH), ...approvalAdvice(decision, context).map(inWarning)];
  const lines = [...release.map((advice) => `[${lead.rule}] ${inWarning(advice)}`), denial.join(' ')];
  return fitWarnings(lines).map(withoutRecreateTrigger);
}

/** Nothing may follow it on its line, so that the command can be copied to the end. */
function inWarning({ text, command }: Advice): string {
  return command ? `${text}: ${command}` : text;
}

/** As many as the API server passes on whole, the earlier ones first. */
export function fitWarnings(lines: string[]): string[] {
  let room = WARNINGS_LENGTH;
  return lines.filter((line) => {
    if (line.length > room) return false;
    room -= line.length;
    return true;
  });
}

export function rulingLine(ruling: Ruling, decision: Decision, length = Number.POSITIVE_INFINITY): string {
  return `${prefix(ruling, decision)}${waiverPrefix(ruling)}${clip(sentence(ruling, decision), length)} [${ruling.rule}]`;
}

function prefix({ action }: Ruling, { verdict, softened }: Decision): string {
  if (softened) return 'warn mode: ';
  if (verdict === 'approved' && action === 'deny') return 'approved: ';
  return verdict === 'deny' && action === 'warn' ? 'also: ' : '';
}

function waiverPrefix({ waiver }: Ruling): string {
  return waiver ? `waived until ${waiver.until} (${clip(oneLine(waiver.reason).trim(), WAIVER_REASON_LENGTH)}): ` : '';
}

/** So that no rule is crowded out by another's many findings. */
function eachRuleFirst(rulings: Ruling[]): Ruling[] {
  const leads = rulings.filter((ruling) => rulings.find(({ rule }) => rule === ruling.rule) === ruling);
  return [...leads, ...rulings.filter((ruling) => !leads.includes(ruling))];
}
