import type { Logger } from 'pino';
import type { Change, Update } from '../kube/types.ts';
import { messageOf } from '../util/errors.ts';
import { type Circumstances, type Decision, decide, mayNeedSnapshot, rulesSureToDeny } from '../verdict/decide.ts';
import { type JudgeOptions, judge } from '../verdict/judge.ts';
import { type Policy, type Settings, settingsFor } from '../verdict/policy/policy.ts';
import { type Finding, gapOver, NOTHING_FOUND, type Report, TryAgain } from '../verdict/report.ts';
import type { ObjectSource, Page } from '../verdict/source.ts';
import type { Call } from './call.ts';
import type { AwaitGrant } from './grant.ts';
import type { Safeguards } from './safeguards.ts';
import type { ScanTask } from './scans/request.ts';
import type { Scanner } from './scans/scanner.ts';

/** Both threads hold a review that waits for a scan in memory. One of the largest size fits. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

/** Of JSON. Real CRDs stay under 100, and a far deeper one would hold up the thread that answers reviews. */
const MAX_DEPTH = 1000;
/** Versions are compared in pairs, so thousands would do the same. */
const MAX_VERSIONS = 200;

export interface ReviewerDependencies {
  source: ObjectSource;
  awaitGrant: AwaitGrant;
  scan: Scanner['scan'];
  policy(): Policy;
  /** The API server's minor version. */
  kubernetes(): number | undefined;
  safeguards: Pick<Safeguards, 'beforeAdmission' | 'afterDenial'>;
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
  const { source, awaitGrant, scan, policy, kubernetes, safeguards, log } = dependencies;
  let waitingBytes = 0;

  async function runScans(task: ScanTask, { bytes, signal }: Call<unknown>): Promise<Report> {
    if (waitingBytes + bytes > MAX_WAITING_BYTES) throw new TryAgain('too many checks are waiting, try again later');
    waitingBytes += bytes;
    const release = (): void => {
      waitingBytes -= bytes;
    };
    try {
      await awaitGrant(task.change.before, signal);
    } catch (error) {
      release();
      throw error;
    }
    // The review counts past its deadline, or a thread that has fallen behind would be sent more than it can hold.
    return scan(task, release);
  }

  async function judgeSafely(change: Change, circumstances: Circumstances, options: JudgeOptions): Promise<Decision> {
    const unchecked = (cause: string): Decision => {
      const loss = change.type === 'delete' ? 'objects-deleted' : 'fields-pruned';
      const gap = gapOver([{ rule: 'check-incomplete' }, { rule: loss }], cause);
      return decide(change, { ...NOTHING_FOUND, gap }, circumstances);
    };
    const excess = change.type === 'update' && pastLimit(change);
    if (excess) return unchecked(excess);
    try {
      const granted = readOnceGranted(() => awaitGrant(change.before, options.signal), source);
      return await judge(change, granted, circumstances, options);
    } catch (error) {
      log.error({ err: error, crd: change.before.metadata.name }, 'internal error');
      return unchecked(`internal error: ${messageOf(error)}`);
    }
  }

  /** Holds and saves what a real change costs, and decides again knowing whether that worked. */
  async function safeguard(
    draft: Decision,
    circumstances: Circumstances,
    settings: Settings,
    call: Call<unknown>,
  ): Promise<Decision> {
    const snapshot = draft.takesEffect && (await safeguards.beforeAdmission(draft, settings, call));
    const decision = snapshot ? decide(draft.change, draft.report, { ...circumstances, snapshot }) : draft;
    if (decision.verdict === 'deny') await safeguards.afterDenial(decision, settings, call);
    return decision;
  }

  return async (reviewed, call, { real, findings }) => {
    const change = reviewed.type === 'update' ? { ...reviewed, kubernetes: kubernetes() } : reviewed;
    const circumstances = { policy: policy(), user: call.request.userInfo, now: Date.now(), real };
    const settings = settingsFor(circumstances.policy, change.before.metadata.name, circumstances.user);
    // A snapshot that the change waits for needs time too, or no retry would ever get past it.
    const isShared = real && change.type === 'update' && mayNeedSnapshot(change, circumstances);
    const deadline = isShared ? (circumstances.now + call.deadline) / 2 : call.deadline;
    const denying = rulesSureToDeny(change.before.metadata.name, circumstances);
    const decision = await judgeSafely(change, circumstances, {
      signal: call.signal,
      findings,
      runScans: (_, ignored) => runScans({ change, ignored, denying, deadline }, call),
    });
    return real ? safeguard(decision, circumstances, settings, call) : decision;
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

function pastLimit(update: Update): string | undefined {
  if ([update.before, update.after].some(({ spec }) => spec.versions.length > MAX_VERSIONS)) {
    return `it has more than the limit of ${MAX_VERSIONS} versions`;
  }
  return nestsDeeper(update, MAX_DEPTH) ? `it is nested deeper than the limit of ${MAX_DEPTH} levels` : undefined;
}

function nestsDeeper(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const key in value) if (nestsDeeper(value[key as keyof object], levels - 1)) return true;
  return false;
}
