import { crdStateOf, type RecordEntry, type RecordSeries } from '../audit/record/format.ts';
import { OVERLONG_APPROVAL } from '../cluster/probe.ts';
import { clip, oneLine } from '../kube/text.ts';
import { RULE } from '../rules/all.ts';
import { changesValues, type Decision, losesData, waiversUsed } from '../verdict/decide.ts';
import { denialsOf, narrowestWaivers } from '../verdict/narrowest-waiver.ts';
import type { Waiver } from '../verdict/policy/policy.ts';
import type { Ruling } from '../verdict/rulings.ts';
import { sentence } from '../verdict/sentences.ts';
import { isFromController } from './callers.ts';
import type { AdmissionRequest } from './review.ts';

const MAX_WAIVERS_LENGTH = 8192;
const SELF_TEST_GROUP = 'crd-keeper.internal';

/** What the record keeps of a decision, if anything. `release` names the Helm release whose preflight made it. */
export function entryFor(
  decision: Decision,
  request: AdmissionRequest<unknown>,
  release?: string,
): RecordEntry | undefined {
  const { verdict, softened, takesEffect, snapshot } = decision;
  const isLoss = Boolean(takesEffect) && (losesData(decision) || changesValues(decision));
  if (verdict === 'deny' ? blocksNothing(decision, request) : !(isLoss || (softened && takesEffect))) return undefined;

  const isOpposed = verdict === 'deny' || softened;
  const rulings = isOpposed ? denialsOf(decision) : decision.rulings.filter(mayLoseData);
  const now = Date.now();
  return {
    ...requestOf(decision, request),
    outcome: outcomeOf(decision),
    controller: isFromController(request) || undefined,
    release,
    rules: [...new Set(rulings.map(({ rule }) => rule))],
    message: rulings[0] ? clip(sentence({ ...rulings[0], samples: [] }, decision), 400) : '',
    findings: rulings.length,
    waivers: isOpposed ? waiversToKeep(decision, now) : undefined,
    loss: isLoss ? { snapshot: snapshot?.id } : undefined,
    count: 1,
    firstAt: now,
    lastAt: now,
  };
}

/** What the tries of one request have in common. */
export function requestOf({ change }: Decision, request: AdmissionRequest<unknown>): Omit<RecordSeries, 'outcome'> {
  return {
    crd: change.before.metadata.name,
    crdState: crdStateOf(change.before, change.type),
    operation: change.type,
    user: clip(oneLine(request.userInfo.username ?? ''), 300),
    dryRun: request.dryRun || undefined,
  };
}

/**
 * A denied dry run blocks nothing, unless a controller sends it before each apply. crd-keeper's own probes never do,
 * and one that is told to try again is not blocked yet. Someone who mistypes an approval just sets it again.
 */
function blocksNothing(decision: Decision, request: AdmissionRequest<unknown>): boolean {
  const { change, report, setsApproval } = decision;
  if (!isFromController(request)) {
    return Boolean(request.dryRun) || denialsOf(decision).every(({ rule }) => rule === 'approval-refused');
  }
  const isProbe = setsApproval === OVERLONG_APPROVAL || change.before.spec.group === SELF_TEST_GROUP;
  return Boolean(request.dryRun) && (isProbe || Boolean(report.gap?.retry));
}

function mayLoseData({ rule }: Ruling): boolean {
  return Boolean(RULE[rule].losesData || RULE[rule].changesValues) || rule === 'check-incomplete';
}

function waiversToKeep(decision: Decision, now: number): Waiver[] | undefined {
  const waivers = narrowestWaivers(decision, now);
  return waivers.length > 0 && JSON.stringify(waivers).length <= MAX_WAIVERS_LENGTH ? waivers : undefined;
}

function outcomeOf(decision: Decision): RecordEntry['outcome'] {
  if (decision.verdict === 'deny') return 'denied';
  if (decision.softened) return 'warn-mode';
  if (decision.verdict === 'approved') return 'approved';
  return waiversUsed(decision).length > 0 ? 'waived' : 'warned';
}
