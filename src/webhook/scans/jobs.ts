import { setTimeout as sleep } from 'node:timers/promises';
import type { Api } from '../../cluster/api.ts';
import { raiseConcerns } from '../../verdict/concerns.ts';
import { gapOver, NOTHING_FOUND, type Report, STILL_CHECKING } from '../../verdict/report.ts';
import { planScans } from '../../verdict/scan.ts';
import { Job } from './job.ts';
import type { ScanEvent } from './protocol.ts';
import type { ScanRequest } from './request.ts';

const MAX_JOBS = 8;
/** The other places stay free for short scans. */
const MAX_UNATTENDED = 4;
/** How long a finished job waits for a retry, and how long one may run with nobody asking. */
const KEEP_MS = 10 * 60_000;
const ABANDON_MS = 60 * 60_000;
/** A denial that is already certain waits this long for exact counts and for the other rules. */
const GRACE_MS = 2000;
const POLL_MS = 50;
const TOO_MANY = 'too many scans are running, try again later';

/** Answers requests from scans that may outlive them. */
export class Jobs {
  readonly #api: Api;
  readonly #onEvent: (event: ScanEvent) => void;
  /** In the order in which they were last asked for. */
  readonly #jobs = new Map<string, Job>();
  readonly #expiries = new Map<Job, NodeJS.Timeout>();

  constructor(api: Api, onEvent: (event: ScanEvent) => void) {
    this.#api = api;
    this.#onEvent = onEvent;
  }

  async answer(request: ScanRequest): Promise<Report> {
    const arrived = performance.now();
    const { key } = request;
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(), request.deadline - Date.now());
    try {
      do {
        const job = this.#jobs.get(key) ?? this.#start(key, request);
        const report = job && (await this.#attend(key, job, () => outcome(job, request, arrived, late.signal)));
        if (report) return this.#unlessCrowded(key, job, report);
        if (!job) await sleep(POLL_MS);
      } while (!late.signal.aborted);
      const concerns = planScans(raiseConcerns(request.change, request.ignored)).flatMap((scan) => scan.concerns);
      return { ...NOTHING_FOUND, gap: gapOver(concerns, this.#jobs.size < MAX_JOBS ? STILL_CHECKING : TOO_MANY) };
    } finally {
      clearTimeout(timer);
    }
  }

  #start(key: string, { change, ignored }: ScanRequest): Job | undefined {
    if (this.#jobs.size >= MAX_JOBS) {
      const idle = [...this.#jobs].find(([, { running, waiters }]) => !running && waiters === 0);
      if (!idle) return undefined;
      this.#drop(...idle);
    }
    const job = new Job(this.#api, change.before, planScans(raiseConcerns(change, ignored)));
    this.#jobs.set(key, job);
    this.#reportLoad();
    void job.paged.then(() => {
      const { gap, checked } = job.report();
      const seconds = (performance.now() - job.startedAt) / 1000;
      this.#onEvent({ type: 'ended', result: gap ? 'failed' : 'complete', seconds, objects: checked });
      this.#review(key, job);
    });
    return job;
  }

  async #attend(key: string, job: Job, wait: () => Promise<Report | undefined>): Promise<Report | undefined> {
    job.waiters++;
    this.#jobs.delete(key);
    this.#jobs.set(key, job);
    try {
      return await wait();
    } finally {
      job.waiters--;
      this.#review(key, job);
    }
  }

  /** Keeps a job only if a later request could use it. Those already waiting on a dropped job still get its result. */
  #review(key: string, job: Job): void {
    clearTimeout(this.#expiries.get(job));
    if (job.spoiled || !(job.running || job.following)) this.#drop(key, job);
    else if (job.waiters === 0 && this.#jobs.get(key) === job) {
      const expiry = setTimeout(() => this.#drop(key, job), job.running ? ABANDON_MS : KEEP_MS);
      this.#expiries.set(job, expiry.unref());
    }
    this.#reportLoad();
  }

  #unlessCrowded(key: string, job: Job, report: Report): Report {
    const unattended = [...this.#jobs.values()].filter(({ running, waiters }) => running && waiters === 0);
    if (!report.gap || !unattended.includes(job) || unattended.length <= MAX_UNATTENDED) return report;
    this.#drop(key, job);
    return { ...report, gap: gapOver(report.gap.open, TOO_MANY) };
  }

  #drop(key: string, job: Job): void {
    if (this.#jobs.get(key) === job) this.#jobs.delete(key);
    clearTimeout(this.#expiries.get(job));
    this.#expiries.delete(job);
    if (job.waiters === 0) job.stop();
    this.#reportLoad();
  }

  #reportLoad(): void {
    const running = [...this.#jobs.values()].filter((job) => job.running).length;
    this.#onEvent({ type: 'load', running, kept: this.#jobs.size - running });
  }
}

/** The job's answer to a request, or undefined if the request needs a new job. */
async function outcome(
  job: Job,
  request: ScanRequest,
  arrived: number,
  late: AbortSignal,
): Promise<Report | undefined> {
  // A job that began earlier may have passed over a write that this request comes after.
  const isOlder = job.startedAt < arrived;
  while (job.running) {
    if (isOlder && job.spoiled) return undefined;
    if (late.aborted || (performance.now() - arrived > GRACE_MS && isDenied(job.report(), request))) {
      // A retry is coming, however young the job is.
      job.follow();
      return job.report(!isOlder);
    }
    await Promise.race([job.paged, sleep(POLL_MS)]);
  }
  if (!isOlder) return job.report();
  if (!job.following || job.spoiled) return undefined;
  const caughtUp = await job.catchUp(request.deadline, late);
  return job.spoiled ? undefined : job.report(caughtUp);
}

function isDenied({ findings }: Report, { denying }: ScanRequest): boolean {
  return findings.some(({ rule, count, unproven }) => count && !unproven && denying.includes(rule));
}
