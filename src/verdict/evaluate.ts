import { type Check, type ServiceCheck, type Stake, stakesOf } from '../impact/check.ts';
import { objectName } from '../kube/crd.ts';
import type { Change, Crd } from '../kube/types.ts';
import type { RuleId } from '../rules/all.ts';
import { checksFor, QUICK_PLAN } from './checks.ts';
import { type Finding, gapOver, mergeReports, NOTHING_FOUND, type Report, SAMPLES, TryAgain } from './report.ts';
import { type ObjectCheck, planScans, readsObjects, type Scan } from './scan.ts';
import type { ObjectSource } from './source.ts';

export interface EvaluateOptions {
  /** Rules for whose sake no object is read. */
  ignored?: readonly RuleId[];
  /** Consult no objects: every risk is a finding. */
  strict?: boolean;
  /** The time before any object is read, in milliseconds since the epoch. */
  now?: number;
  signal?: AbortSignal;
  onProgress?(checked: number, total?: number): void;
  /** Runs the scans somewhere else. The server keeps them off the thread that answers reviews. */
  runScans?(change: Change, ignored: readonly RuleId[]): Promise<Report>;
}

/** What the change would do to the objects in `source`. Whatever cannot be read becomes the report's gap. */
export async function evaluate(change: Change, source: ObjectSource, options: EvaluateOptions = {}): Promise<Report> {
  return mergeReports(await Promise.all(startChecks(change, source, options)));
}

/** This waits for nothing, so that the checks are not kept in memory while a scan runs somewhere else. */
function startChecks(change: Change, source: ObjectSource, options: EvaluateOptions): (Report | Promise<Report>)[] {
  const checks = checksFor(change, options.ignored, options.runScans && QUICK_PLAN);
  if (options.strict) return [reportOfRisks(checks.filter(({ needs }) => needs !== 'service'))];
  const onObjects = checks.filter(readsObjects);
  const services = checks.filter((check) => check.needs === 'service');
  return [
    reportOfRisks(checks.filter(({ needs }) => needs === 'nothing')),
    ...onObjects.map((check) => reportIfEarly(check, options.now)),
    checkObjects(change, onObjects, source, options),
    ...services.map((check) => orGap(checkService(check, source, options.signal), stakesOf(check))),
  ];
}

function reportIfEarly(check: ObjectCheck, now = Number.POSITIVE_INFINITY): Report {
  const seconds = Math.ceil(((check.needs === 'metadata' ? (check.notBefore ?? 0) : 0) - now) / 1000);
  if (seconds <= 0) return NOTHING_FOUND;
  const cause = `a write that began before the storage version changed may still be in flight, try again in ${seconds} s`;
  return { ...NOTHING_FOUND, gap: gapOver(stakesOf(check), new TryAgain(cause)) };
}

/** A failure leaves the stakes open, beside what was `known` without the work. */
function orGap(work: Promise<Report>, stakes: Stake<RuleId>[], known = NOTHING_FOUND): Promise<Report> {
  return work.catch((error: unknown) => ({ ...known, gap: gapOver(stakes, error) }));
}

async function checkObjects(
  change: Change,
  checks: ObjectCheck[],
  source: ObjectSource,
  options: EvaluateOptions,
): Promise<Report> {
  if (checks.length === 0) return NOTHING_FOUND;
  const stakes = checks.flatMap(stakesOf);
  if (checks.every(({ needs }) => needs === 'count')) {
    return orGap(count(change.before, checks, source, options.signal), stakes);
  }
  const scans = planScans(
    checks,
    async (metadata) => source.lastWrite?.(change.before, metadata, options.signal) ?? 'unknown',
  );
  if (options.runScans) {
    const unscanned = mergeReports(scans.map((scan) => scan.report()));
    return orGap(options.runScans(change, options.ignored ?? []), stakes, unscanned);
  }
  const reports: Report[] = [];
  for (const scan of scans) reports.push(await runScan(change.before, scan, source, options));
  return mergeReports(reports);
}

async function count(crd: Crd, checks: ObjectCheck[], source: ObjectSource, signal?: AbortSignal): Promise<Report> {
  const { total, sample, resourceVersion } = await source.count(crd, signal);
  const samples = sample.slice(0, SAMPLES).map(({ metadata }) => objectName(metadata));
  const { findings } = total === 0 ? NOTHING_FOUND : reportOfRisks(checks, { count: total, samples });
  return { findings, checked: total ?? 0, total, countedAt: resourceVersion };
}

async function runScan(crd: Crd, scan: Scan, source: ObjectSource, options: EvaluateOptions): Promise<Report> {
  try {
    for await (const page of source.pages(crd, scan.listing, options.signal)) {
      scan.expectPage(page);
      for (const object of page.objects) await scan.add(object);
      options.onProgress?.(scan.checked, scan.total);
    }
    return scan.report();
  } catch (error) {
    return scan.report(error);
  }
}

async function checkService(check: ServiceCheck<RuleId>, source: ObjectSource, signal?: AbortSignal): Promise<Report> {
  return (await source.hasService(check.service, signal)) ? NOTHING_FOUND : reportOfRisks([check]);
}

/** Takes every risk of the checks as a finding. */
function reportOfRisks(checks: Check<RuleId>[], objects: Pick<Finding, 'count' | 'samples'> = { samples: [] }): Report {
  return { ...NOTHING_FOUND, findings: checks.flatMap(({ risks }) => risks.map((risk) => ({ ...risk, ...objects }))) };
}
