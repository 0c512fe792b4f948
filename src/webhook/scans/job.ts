import type { Api } from '../../cluster/api.ts';
import type { Crd } from '../../kube/types.ts';
import { mergeReports, type Report } from '../../verdict/report.ts';
import type { Scan } from '../../verdict/scan.ts';
import { LiveScan } from './live-scan.ts';

/** A scan that ends sooner is cheaper to repeat than to keep current. */
const FOLLOW_AFTER_MS = 1000;
/** How far the API server's watch cache is allowed to lag behind etcd. A short webhook timeout shortens it. */
const QUIET_MS = { least: 200, most: 1000 };

/** The scans for one change, shared by every request for it. */
export class Job {
  readonly startedAt = performance.now();
  readonly paged: Promise<void>;
  running = true;
  following = false;
  waiters = 0;
  readonly #scans: LiveScan[];
  readonly #stop = new AbortController();

  constructor(api: Api, crd: Crd, scans: Scan[]) {
    this.#scans = scans.map((scan) => new LiveScan(api, crd, scan, this.#stop.signal));
    const grown = setTimeout(() => this.follow(), FOLLOW_AFTER_MS);
    this.paged = Promise.all(this.#scans.map(({ paged }) => paged)).then(() => {
      this.running = false;
      clearTimeout(grown);
    });
  }

  get spoiled(): boolean {
    return this.#scans.some(({ spoiled }) => spoiled);
  }

  /** From now on the job is kept current, and is worth keeping. */
  follow(): void {
    this.following = true;
    for (const scan of this.#scans) scan.follow();
  }

  /** Whether the job took in every earlier write before `signal` aborted, which it does at `deadline`. */
  async catchUp(deadline: number, signal: AbortSignal): Promise<boolean> {
    const quietMs = Math.max(QUIET_MS.least, Math.min(QUIET_MS.most, (deadline - Date.now()) / 2));
    return (await Promise.all(this.#scans.map((scan) => scan.catchUp(quietMs, signal)))).every(Boolean);
  }

  report(current = true): Report {
    return mergeReports(this.#scans.map((scan) => scan.report(current)));
  }

  stop(): void {
    this.#stop.abort(new Error('the scan was stopped'));
  }
}
