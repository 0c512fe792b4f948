/*
 * An admission request has about eight seconds, and a scan may need minutes. So the scans for one change form a job,
 * which outlives the request that started it. Later requests for the same change find the job by its key.
 *
 * A request must be judged on every write that was acknowledged before it arrived. A job that it starts meets that by
 * itself. A job that started earlier does not, so the request scans again whenever that fits its deadline. Only a job
 * that is too long for that is reused: it watches the collection from its first page on, and is asked for proof that
 * the watch has caught up. Without proof the answer carries a warning.
 *
 * An example. A GitOps tool removes a field from a CRD with 150,000 objects, and retries every 15 minutes.
 *
 *    0 s   The request starts a job.
 *    8 s   It is denied with "checked 26000 of 150000, still checking, try again". The job goes on, and starts its watch.
 *   46 s   The last page is in. No request could have waited that long, so the job is kept.
 *    5 min Somebody sets the field on one object. The watch brings the write, and the job notes a hit.
 *    9 min They clear it again, and the hit is taken back.
 *   15 min The retry finds the job, waits until the watch has reached etcd's present revision, and is admitted.
 *
 * This file decides which jobs exist and which one answers. It does no I/O of its own: job.ts runs the scans.
 */
import { LRUCache } from 'lru-cache';
import { byDeadline } from '../../client/poll.ts';
import { gapOver, type Report, StillChecking, TryAgain } from '../../verdict/report.ts';
import type { ScanJob } from './job.ts';
import type { ScanListener } from './live-scan.ts';
import type { ScanEvent } from './protocol.ts';
import type { ScanRequest } from './request.ts';

/** Each may have the API server build one page at a time, and holds its schemas until it ends. */
const MAX_UNATTENDED = { jobs: 12, schemaBytes: 4 * 2 ** 20 };
/** A finished job holds a watch, its findings, and schemas that take several times their size once compiled. */
const MAX_KEPT = { jobs: 200, schemaBytes: 4 * 2 ** 20 };
/** How long a job lasts after it was last asked for. */
const KEEP_MS = 6 * 60 * 60_000;
/** A new scan is expected to take this much longer than the last, at worst. */
const MARGIN = 1.1;
/** A denial that is already certain waits this long for exact counts and for the other rules. */
const GRACE_MS = 2000;
const POLL_MS = 50;

const TOO_MANY = 'too many scans are running, try again later';
const UNPROVEN =
  'the scan is from an earlier attempt, and this cluster gives no proof that it has seen the latest writes';

type StartJob = (request: ScanRequest, listener: ScanListener) => ScanJob;

interface JobEntry {
  job: ScanJob;
  /** Of the request that started the job. */
  request: ScanRequest;
  startedAt: number;
  /** How long paging took. Absent while it goes on. */
  tookMs?: number;
  /** The requests that are waiting for this job. */
  waiters: number;
  /** Why the job before this one failed, if no request was there to be told. */
  earlierFailure?: string;
  expiry?: NodeJS.Timeout;
}

interface Visit {
  request: ScanRequest;
  arrivedAt: number;
  /** Aborts at the request's deadline. */
  late: AbortSignal;
  /** The job that was there when the request arrived, and so may have passed over a write before it. */
  older?: JobEntry;
}

/** Answers requests from scans that may outlive them. */
export class Jobs {
  readonly #startJob: StartJob;
  readonly #onEvent: (event: ScanEvent) => void;
  /** By key, in the order in which they were last asked for. */
  readonly #entries = new Map<string, JobEntry>();
  /** By key: why a job failed while no request was there to be told. */
  readonly #failures = new LRUCache<string, string>({ max: MAX_KEPT.jobs, ttl: KEEP_MS });

  constructor(startJob: StartJob, onEvent: (event: ScanEvent) => void) {
    this.#startJob = startJob;
    this.#onEvent = onEvent;
  }

  async answer(request: ScanRequest): Promise<Report> {
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), request.deadline - Date.now());
    const visit = { request, arrivedAt: Date.now(), late: late.signal, older: this.#entries.get(request.key) };
    try {
      for (;;) {
        const entry = this.#entries.get(request.key) ?? this.#start(request, visit.older?.job.failure);
        const report = await this.#attend(entry, visit);
        if (report) return this.#unlessCrowded(entry, report);
        this.#drop(entry);
      }
    } finally {
      clearTimeout(timer);
    }
  }

  #start(request: ScanRequest, earlierFailure = this.#failures.get(request.key)): JobEntry {
    this.#failures.delete(request.key);
    for (const other of this.#entries.values()) if (isOutdatedBy(other.request, request)) this.#drop(other);
    const crd = request.change.before.metadata.name;
    const job = this.#startJob(request, {
      onObstacle: (obstacle) => this.#onEvent({ type: 'held up', crd, obstacle }),
      onStale: () => entry.waiters === 0 && this.#keepOrDrop(entry),
    });
    const entry: JobEntry = { job, request, startedAt: Date.now(), waiters: 0, earlierFailure };
    this.#entries.set(request.key, entry);
    this.#reportLoad();
    void job.paged.then(() => this.#finish(entry));
    return entry;
  }

  #finish(entry: JobEntry): void {
    const { job, request, startedAt } = entry;
    entry.tookMs = Date.now() - startedAt;
    this.#onEvent({
      type: 'ended',
      result: job.failure === undefined ? 'complete' : 'failed',
      seconds: entry.tookMs / 1000,
      objects: job.report().checked,
      crd: request.change.before.metadata.name,
      failure: job.failure,
    });
    if (entry.waiters === 0) this.#keepOrDrop(entry);
    this.#reportLoad();
  }

  async #attend(entry: JobEntry, visit: Visit): Promise<Report | undefined> {
    entry.waiters++;
    clearTimeout(entry.expiry);
    this.#entries.delete(entry.request.key);
    this.#entries.set(entry.request.key, entry);
    try {
      return await reportFor(entry, visit);
    } finally {
      entry.waiters--;
      // These requests have been told of a failure, so the next one need not be.
      if (entry.job.stale) this.#drop(entry);
      // A retry is coming, and the API server's history of writes is short.
      else if (entry.waiters > 0 && entry.tookMs === undefined) entry.job.follow();
      else if (entry.waiters === 0) this.#keepOrDrop(entry);
    }
  }

  /** Nobody is waiting for the job. It stays only if a later request could use it. */
  #keepOrDrop(entry: JobEntry): void {
    const { job, request, startedAt, tookMs } = entry;
    // A request that has to leave time for a snapshot has only half as long as a dry run.
    const isShort = tookMs !== undefined && fits(tookMs, (request.deadline - startedAt) / 2);
    const isCurrent = this.#entries.get(request.key) === entry;
    if (isCurrent && job.failure !== undefined) this.#failures.set(request.key, job.failure);
    if (isShort || job.stale || !isCurrent) {
      this.#drop(entry);
      return;
    }
    job.follow();
    clearTimeout(entry.expiry);
    entry.expiry = setTimeout(() => this.#drop(entry), KEEP_MS).unref();
    this.#evict();
  }

  /** Drops the finished jobs that were asked for longest ago, until the rest are within bounds. */
  #evict(): void {
    const kept = [...this.#entries.values()].filter(({ tookMs, waiters }) => tookMs !== undefined && waiters === 0);
    for (const entry of surplusOf(kept.reverse(), MAX_KEPT)) this.#drop(entry);
  }

  #unlessCrowded(entry: JobEntry, report: Report): Report {
    const unattended = [...this.#entries.values()].filter(({ tookMs, waiters }) => tookMs === undefined && !waiters);
    if (!report.gap || !unattended.includes(entry)) return report;
    // The newest give way, so that the others finish and make room.
    const surplus = surplusOf(
      unattended.sort((a, b) => a.startedAt - b.startedAt),
      MAX_UNATTENDED,
    );
    for (const other of surplus) this.#drop(other);
    return surplus.includes(entry) ? { ...report, gap: gapOver(report.gap.open, new TryAgain(TOO_MANY)) } : report;
  }

  /** Requests that are already waiting for the job still get its result. */
  #drop(entry: JobEntry): void {
    if (this.#entries.get(entry.request.key) === entry) this.#entries.delete(entry.request.key);
    clearTimeout(entry.expiry);
    if (entry.waiters === 0) entry.job.stop();
    this.#reportLoad();
  }

  #reportLoad(): void {
    const running = [...this.#entries.values()].filter(({ tookMs }) => tookMs === undefined).length;
    this.#onEvent({ type: 'load', running, kept: this.#entries.size - running });
  }
}

/** The job's answer to a request, or undefined if the request needs a new job. */
async function reportFor(entry: JobEntry, visit: Visit): Promise<Report | undefined> {
  const { job } = entry;
  const { request, late } = visit;
  const isOlder = entry === visit.older;
  if (isOlder && job.stale) return undefined;

  while (entry.tookMs === undefined) {
    const graceIsOver = Date.now() - visit.arrivedAt > GRACE_MS;
    if (late.aborted || (graceIsOver && isDenied(job.report(), request))) return progressOf(entry);
    await byDeadline(job.paged, Date.now() + POLL_MS);
  }
  if (!isOlder || job.failure !== undefined) return job.report();
  if (job.stale || fits(entry.tookMs, request.deadline - Date.now())) return undefined;
  return reportOnceCaughtUp(entry, visit);
}

async function reportOnceCaughtUp(entry: JobEntry, { request, late }: Visit): Promise<Report | undefined> {
  const { job } = entry;
  job.follow();
  const proof = await job.prove({ deadline: request.deadline, signal: late });
  if (job.stale) return undefined;
  if (proof === 'behind') return progressOf(entry);
  return proof === 'proven' || isDenied(job.report(), request) ? job.report() : job.reportInDoubt(UNPROVEN);
}

/** The entries that are past the limit, when those before them are counted first. The first always fits. */
function surplusOf(entries: JobEntry[], limit: { jobs: number; schemaBytes: number }): JobEntry[] {
  let schemaBytes = 0;
  return entries.filter(({ job }, before) => {
    schemaBytes += job.schemaBytes;
    return before > 0 && (before >= limit.jobs || schemaBytes > limit.schemaBytes);
  });
}

function progressOf({ job, earlierFailure }: JobEntry): Report {
  return job.report(new StillChecking(job.obstacle ?? earlierFailure));
}

function fits(tookMs: number, availableMs: number): boolean {
  return tookMs * MARGIN < availableMs;
}

function isDenied({ findings }: Report, { denying }: ScanRequest): boolean {
  return findings.some(({ rule, count, unproven }) => count && !unproven && denying.includes(rule));
}

/** Once a CRD's spec has changed, no request will start from its older generation again. */
function isOutdatedBy(earlier: ScanRequest, later: ScanRequest): boolean {
  const [was, is] = [earlier.change.before.metadata, later.change.before.metadata];
  return was.uid === is.uid && (was.generation ?? 0) < (is.generation ?? 0);
}
