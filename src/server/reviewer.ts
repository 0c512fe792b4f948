import type { Logger } from 'pino';
import type { Change } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { type Circumstances, type Decision, decide, losesData, rulesSureToDeny } from '../verdict/decide.ts';
import { type JudgeOptions, judge } from '../verdict/judge.ts';
import { type Policy, settingsFor } from '../verdict/policy/policy.ts';
import { type Finding, gapOver, NOTHING_FOUND, type Report, TryAgain } from '../verdict/report.ts';
import type { ObjectSource, Page } from '../verdict/source.ts';
import type { Call } from './call.ts';
import type { AwaitGrant } from './grant.ts';
import { type ScanRequest, scanRequest } from './scans/request.ts';
import type { Snapshots } from './snapshots/snapshots.ts';

/** Reviews that wait for a scan are held in memory. One of the largest size fits. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

/** Of JSON. Real CRDs stay under 100, and a far deeper one would hold up the thread that answers reviews. */
const MAX_DEPTH = 1000;

export interface ReviewerDependencies {
  source: ObjectSource;
  awaitGrant: AwaitGrant;
  scan(request: ScanRequest): Promise<Report>;
  policy(): Policy;
  /** The API server's minor version. */
  kubernetes(): number | undefined;
  snapshots: Pick<Snapshots, 'lookBack' | 'beforeLoss' | 'afterDeniedDelete' | 'beforeEmptyDelete'>;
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

export function createReviewer(dependencies: ReviewerDependencies): Reviewer {
  const { source, awaitGrant, scan, policy, kubernetes, snapshots, log } = dependencies;
  let waitingBytes = 0;

  async function runScans(request: Omit<ScanRequest, 'key'>, { bytes, signal }: Call<unknown>): Promise<Report> {
    if (waitingBytes + bytes > MAX_WAITING_BYTES) throw new TryAgain('too many checks are waiting, try again later');
    waitingBytes += bytes;
    try {
      await awaitGrant(request.change.before, signal);
      return await scan(scanRequest(request));
    } finally {
      waitingBytes -= bytes;
    }
  }

  async function judgeSafely(change: Change, circumstances: Circumstances, options: JudgeOptions): Promise<Decision> {
    const unchecked = (cause: string): Decision => {
      const loss = change.type === 'delete' ? 'objects-deleted' : 'fields-pruned';
      const gap = gapOver([{ rule: 'check-incomplete' }, { rule: loss }], cause);
      return decide(change, { ...NOTHING_FOUND, gap }, circumstances);
    };
    if (change.type === 'update' && nestsDeeper(change, MAX_DEPTH)) {
      return unchecked(`it is nested deeper than the limit of ${MAX_DEPTH} levels`);
    }
    try {
      const granted = readOnceGranted(() => awaitGrant(change.before, options.signal), source);
      return await judge(change, granted, circumstances, options);
    } catch (error) {
      log.error({ err: error, crd: change.before.metadata.name }, 'internal error');
      return unchecked(`internal error: ${messageOf(error)}`);
    }
  }

  /** Saves the objects before a loss is admitted, and decides again knowing whether that worked. */
  async function withSnapshot(draft: Decision, circumstances: Circumstances, call: Call<unknown>): Promise<Decision> {
    const { change, report } = draft;
    if (!draft.takesEffect || !losesData(draft)) return draft;
    return decide(change, report, { ...circumstances, snapshot: await snapshots.beforeLoss(change, call) });
  }

  /** A delete can also cost objects that it does not take itself, since its client deletes those one by one. */
  async function withDeleteSnapshots(
    draft: Decision,
    circumstances: Circumstances,
    call: Call<unknown>,
  ): Promise<Decision> {
    const { change, report } = draft;
    if (report.countedAt) snapshots.lookBack(change, report.countedAt, draft.takesEffect ? 'admitted' : 'denied', call);
    const decision = await withSnapshot(draft, circumstances, call);
    if (decision.verdict === 'deny' && report.total !== 0 && !report.gap) {
      snapshots.afterDeniedDelete(change, report.countedAt, call);
    }
    if (decision.takesEffect && !losesData(draft)) await snapshots.beforeEmptyDelete(change, call);
    return decision;
  }

  return async (reviewed, call, { real, findings }) => {
    const change = reviewed.type === 'update' ? { ...reviewed, kubernetes: kubernetes() } : reviewed;
    const circumstances = { policy: policy(), user: call.request.userInfo, now: Date.now(), real };
    const settings = settingsFor(circumstances.policy, change.before.metadata.name, circumstances.user);
    // A required snapshot needs time too, or no retry would ever get past it.
    const isShared = real && settings.snapshots === 'required';
    const deadline = isShared ? (circumstances.now + call.deadline) / 2 : call.deadline;
    const denying = rulesSureToDeny(change.before.metadata.name, circumstances);
    const decision = await judgeSafely(change, circumstances, {
      signal: call.signal,
      findings,
      runScans: (_, ignored) => runScans({ change, ignored, denying, deadline }, call),
    });
    if (!real || settings.snapshots === 'never') return decision;
    return (change.type === 'delete' ? withDeleteSnapshots : withSnapshot)(decision, circumstances, call);
  };
}

/** The same source, read only once `granted` has resolved. */
function readOnceGranted(granted: () => Promise<void>, source: ObjectSource): ObjectSource {
  return {
    count: (...args) => granted().then(() => source.count(...args)),
    hasService: (...args) => granted().then(() => source.hasService(...args)),
    async *pages(...args): AsyncGenerator<Page> {
      await granted();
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
