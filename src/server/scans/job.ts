import { lastWriteOf } from '../../cluster/last-write.ts';
import type { TimeLimit, WatchProof } from '../../cluster/write-feed.ts';
import { checksFor } from '../../verdict/checks.ts';
import { doubtOver, mergeReports, type Report, type TryAgain } from '../../verdict/report.ts';
import { planScans } from '../../verdict/scan.ts';
import { LiveScan, type ScanListener, type ScanResources } from './live-scan.ts';
import type { ScanRequest } from './request.ts';

/** The scans for one change: one for each version that has to be read. See jobs.ts for an overview. */
export interface ScanJob {
  /** Resolves when the last page is in, or paging has failed. */
  readonly paged: Promise<unknown>;
  /** Why the job was given up. */
  readonly failure?: string;
  /** What is holding the job up at the moment, such as a page that is being retried. */
  readonly obstacle?: string;
  /** The job has failed or has missed writes, so it cannot serve a later request. */
  readonly stale: boolean;
  /** Stands for the memory that the job holds. */
  readonly schemaBytes: number;
  /** From now on, also takes in every write that was made since the first page. */
  follow(): void;
  prove(limit: TimeLimit): Promise<WatchProof>;
  /** What has been found so far. `unfinished` says why that is not all. */
  report(unfinished?: TryAgain): Report;
  /** The same, with a warning that something may have been missed. */
  reportInDoubt(doubt: string): Report;
  stop(): void;
}

export function startJob(resources: ScanResources, { change, ignored }: ScanRequest, listener: ScanListener): ScanJob {
  const stop = new AbortController();
  const planned = planScans(checksFor(change, ignored), (metadata) =>
    lastWriteOf(resources.api, change.before, metadata, stop.signal),
  );
  const target = { ...resources, ...listener, crd: change.before, signal: stop.signal };
  const scans = planned.map((scan) => new LiveScan(scan, target));
  const report = (unfinished?: TryAgain): Report => mergeReports(scans.map((scan) => scan.report(unfinished)));
  let schemaBytes: number | undefined;
  return {
    paged: Promise.all(scans.map(({ paged }) => paged)),
    get failure(): string | undefined {
      return scans.find(({ failure }) => failure !== undefined)?.failure;
    },
    get obstacle(): string | undefined {
      return scans.find(({ obstacle }) => obstacle !== undefined)?.obstacle;
    },
    get stale(): boolean {
      return scans.some(({ stale }) => stale);
    },
    get schemaBytes(): number {
      schemaBytes ??= JSON.stringify(change).length;
      return schemaBytes;
    },
    follow(): void {
      for (const scan of scans) scan.follow();
    },
    async prove(limit): Promise<WatchProof> {
      const answers = await Promise.all(scans.map((scan) => scan.prove(limit)));
      return (['behind', 'unproven'] as const).find((worst) => answers.includes(worst)) ?? 'proven';
    },
    report,
    reportInDoubt: (doubt) => ({
      ...report(),
      gap: doubtOver(
        planned.flatMap(({ stakes }) => stakes),
        doubt,
      ),
    }),
    stop: () => stop.abort(new Error('the scan was stopped')),
  };
}
