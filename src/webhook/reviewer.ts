import type { Logger } from 'pino';
import type { VerifyCrd } from '../cluster/known-crds.ts';
import type { Change } from '../kube/types.ts';
import type { RuleId } from '../rules/all.ts';
import { messageOf } from '../util/errors.ts';
import { type Decision, decide } from '../verdict/decide.ts';
import { judge } from '../verdict/judge.ts';
import { type Policy, rulesSetTo, settingsFor } from '../verdict/policy/policy.ts';
import { type Finding, gapOver, NOTHING_FOUND, type Report } from '../verdict/report.ts';
import type { ObjectSource, Page } from '../verdict/source.ts';
import type { Call } from './call.ts';
import { type ScanRequest, scanRequest } from './scans/request.ts';

/** Reviews that wait for a scan are held in memory. One of the largest size fits. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

/** Of JSON. Real CRDs stay under 100, and a far deeper one would hold up the thread that answers reviews. */
const MAX_DEPTH = 1000;

export interface ReviewerDependencies {
  source: ObjectSource;
  verify: VerifyCrd;
  scan(request: ScanRequest): Promise<Report>;
  policy(): Policy;
  /** The API server's minor version. */
  kubernetes(): number | undefined;
  log: Logger;
}

export interface ReviewOptions {
  /** The change is made if it is admitted. */
  real: boolean;
  /** What the caller has found out by itself. */
  findings?: Finding[];
}

/** Decides on a change by the call's deadline. An internal error comes out as an incomplete check. */
export type Reviewer = (change: Change, call: Call<unknown>, options: ReviewOptions) => Promise<Decision>;

export function createReviewer({ source, verify, scan, policy, kubernetes, log }: ReviewerDependencies): Reviewer {
  let waitingBytes = 0;

  return async (reviewed, { request, deadline, signal, bytes }, { real, findings }) => {
    const change = reviewed.type === 'update' ? { ...reviewed, kubernetes: kubernetes() } : reviewed;
    const circumstances = { policy: policy(), user: request.userInfo, now: Date.now(), real };
    const verified = (): Promise<void> => verify(change.before, signal);

    async function runScans(_: Change, ignored: readonly RuleId[]): Promise<Report> {
      if (waitingBytes + bytes > MAX_WAITING_BYTES) throw new Error('too many checks are waiting, try again later');
      const settings = settingsFor(circumstances.policy, change.before.metadata.name, request.userInfo);
      waitingBytes += bytes;
      try {
        await verified();
        return await scan(scanRequest({ change, ignored, denying: rulesSetTo('deny', settings), deadline }));
      } finally {
        waitingBytes -= bytes;
      }
    }

    const unchecked = (cause: string): Decision =>
      decide(change, { ...NOTHING_FOUND, gap: gapOver([{ rule: 'check-incomplete' }], cause) }, circumstances);

    if (change.type === 'update' && nestsDeeper(change, MAX_DEPTH)) {
      return unchecked(`it is nested deeper than the limit of ${MAX_DEPTH} levels`);
    }
    try {
      return await judge(change, readOnceVerified(verified, source), circumstances, { signal, runScans, findings });
    } catch (error) {
      log.error({ err: error, crd: change.before.metadata.name }, 'internal error');
      return unchecked(`internal error: ${messageOf(error)}`);
    }
  };
}

/** The same source, read only once `verified` has resolved. */
function readOnceVerified(verified: () => Promise<void>, source: ObjectSource): ObjectSource {
  return {
    count: (...args) => verified().then(() => source.count(...args)),
    hasService: (...args) => verified().then(() => source.hasService(...args)),
    async *pages(...args): AsyncGenerator<Page> {
      await verified();
      yield* source.pages(...args);
    },
  };
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const key in value) if (nestsDeeper(value[key as keyof object], levels - 1)) return true;
  return false;
}
