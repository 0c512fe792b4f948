import { type Risk, stakesOf } from '../impact/check.ts';
import { storageVersion } from '../kube/crd.ts';
import type { Change, Crd } from '../kube/types.ts';
import { RULE, type RuleId } from '../rules/all.ts';
import { isAtOrBelow } from '../schema/path.ts';
import { matches } from '../util/patterns.ts';
import { checksFor, QUICK_PLAN } from './checks.ts';
import type { Policy, Waiver } from './policy/policy.ts';
import type { Gap } from './report.ts';

const DAY_MS = 86_400_000;
/** The path of the finding into which a scan folds whatever exceeds its limit, at any version. */
const FURTHER_FIELDS = '(further fields)';

/** The reason in a printed waiver. The chart's checks.yaml knows it too. */
export const PLACEHOLDER_REASON = 'Replace this with why the change is safe, and where it was reviewed';

/** Milliseconds since the epoch. A date lasts to the end of that day in UTC. */
export function endOf({ until }: Waiver): number {
  return Date.parse(until) + (until.includes('T') ? 0 : DAY_MS);
}

export function waiversInForce({ waivers = [] }: Policy, now: number): Waiver[] {
  return waivers.filter((waiver) => now < endOf(waiver) && !hasPlaceholder(waiver));
}

/** Those that would be in force if they gave a reason. They do not make the policy invalid, which would drop it all. */
export function unexplainedWaivers({ waivers = [] }: Policy, now: number): Waiver[] {
  return waivers.filter((waiver) => now < endOf(waiver) && hasPlaceholder(waiver));
}

function hasPlaceholder({ reason }: Waiver): boolean {
  return reason.replace(/\s+/g, ' ').includes(PLACEHOLDER_REASON);
}

/** Those in force that name the CRD. */
export function waiversFor(policy: Policy, crdName: string, now: number): Waiver[] {
  return waiversInForce(policy, now).filter(({ crds }) => matches(crds, crdName));
}

/** The first waiver that covers all that the finding is about. */
export function waiverFor(finding: Risk<RuleId>, crd: Crd, waivers: Waiver[]): Waiver | undefined {
  const field = fieldOf(finding);
  return waivers.find(
    ({ rules, versions, paths }) =>
      rules.includes(finding.rule) &&
      (!versions || versionsOf(finding, crd).every((version) => versions.includes(version))) &&
      (!paths || paths.some((path) => field !== undefined && isAtOrBelow(field, path))),
  );
}

/** A waiver under which the change may go ahead although its check is unfinished. */
export function waiverForGap({ open, retry }: Gap, change: Change, waivers: Waiver[]): Waiver | undefined {
  const ofRules = open.map(({ rule }) => waiverForAllUnder(rule, change, waivers));
  if (ofRules.every(Boolean)) return ofRules[0];
  // A check that can still finish is waited for, even by a waiver of check-incomplete.
  return retry ? undefined : waivers.find((waiver) => liftsWhole(waiver, 'check-incomplete'));
}

export function liftsWhole({ rules, versions, paths }: Waiver, rule: RuleId): boolean {
  return rules.includes(rule) && !versions && !paths;
}

/** A waiver, if whatever a scan might find under the rule would be waived. */
function waiverForAllUnder(rule: RuleId, change: Change, waivers: Waiver[]): Waiver | undefined {
  const whole = waivers.find((waiver) => liftsWhole(waiver, rule));
  if (whole || rule === 'check-incomplete' || !waivers.some(({ rules }) => rules.includes(rule))) return whole;
  const checks = checksFor(change, [], QUICK_PLAN).filter((check) =>
    stakesOf(check).some((stake) => stake.rule === rule),
  );
  // Where fields are concerned, objects may show harm that the diff did not predict.
  if (checks.some(({ needs, risks }) => needs === 'content' || risks.some(({ path }) => path))) return undefined;
  const risks = checks.flatMap((check) => check.risks).filter((risk) => risk.rule === rule);
  const ofRisks = risks.map((risk) => waiverFor(risk, change.before, waivers));
  return ofRisks.every(Boolean) ? ofRisks[0] : undefined;
}

/** The versions that a finding is about. */
export function versionsOf(finding: Risk<RuleId>, crd: Crd): string[] {
  const { rule, version, reason } = finding;
  if (version) return version.split(' or ');
  // A finding about a field leaves the storage version unsaid. A loss with a reason comes about at another one.
  const isAtStorage = fieldOf(finding) !== undefined && !(RULE[rule].losesData && reason);
  return isAtStorage ? [storageVersion(crd)] : crd.spec.versions.map(({ name }) => name);
}

export function fieldOf({ path }: Risk<RuleId>): string | undefined {
  return path === FURTHER_FIELDS ? undefined : path;
}
