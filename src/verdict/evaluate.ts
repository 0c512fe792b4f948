import { objectName } from '../kube/crd.ts';
import type { Change, Crd } from '../kube/types.ts';
import type { RuleId, ServiceConcern } from '../rules/rule.ts';
import { messageOf } from '../util/errors.ts';
import { type Raised, raiseConcerns } from './concerns.ts';
import { type Finding, gapOver, mergeReports, NOTHING_FOUND, type Report, SAMPLES } from './report.ts';
import { planScans, type Scan } from './scan.ts';
import type { ObjectSource } from './source.ts';

export interface EvaluateOptions {
  /** Rules not to run. */
  ignored?: readonly RuleId[];
  /** Consult no objects: every risk is a finding. */
  strict?: boolean;
  signal?: AbortSignal;
  onProgress?(checked: number, total?: number): void;
  /** Runs the scans somewhere else. The webhook keeps them off the thread that answers reviews. */
  runScans?(change: Change, ignored: readonly RuleId[]): Promise<Report>;
}

/** What the change would do to the objects in `source`. Whatever cannot be read becomes the report's gap. */
export async function evaluate(change: Change, source: ObjectSource, options: EvaluateOptions = {}): Promise<Report> {
  const raised = raiseConcerns(change, options.ignored);
  const services = raised.filter((concern) => concern.needs === 'service');
  const onObjects = raised.filter((concern) => concern.needs !== 'service');
  if (options.strict) return { ...NOTHING_FOUND, findings: onObjects.flatMap((concern) => findingsOf(concern)) };
  return mergeReports(
    await Promise.all([
      settle(onObjects, () => checkObjects(change, onObjects, source, options)),
      ...services.map((concern) => settle([concern], () => checkService(concern, source, options.signal))),
    ]),
  );
}

async function settle(concerns: Raised[], check: () => Promise<Report>): Promise<Report> {
  try {
    return concerns.length > 0 ? await check() : NOTHING_FOUND;
  } catch (error) {
    return { ...NOTHING_FOUND, gap: gapOver(concerns, messageOf(error)) };
  }
}

async function checkObjects(
  change: Change,
  concerns: Raised[],
  source: ObjectSource,
  options: EvaluateOptions,
): Promise<Report> {
  const scans = planScans(concerns);
  if (scans.length === 0) return count(change.before, concerns, source, options.signal);
  if (options.runScans) {
    const unscanned = (error: unknown): Report => mergeReports(scans.map((scan) => scan.report(messageOf(error))));
    return options.runScans(change, options.ignored ?? []).catch(unscanned);
  }
  const reports: Report[] = [];
  for (const scan of scans) reports.push(await runScan(change.before, scan, source, options));
  return mergeReports(reports);
}

async function count(crd: Crd, concerns: Raised[], source: ObjectSource, signal?: AbortSignal): Promise<Report> {
  const { total, sample } = await source.count(crd, signal);
  const samples = sample.slice(0, SAMPLES).map(({ metadata }) => objectName(metadata));
  const findings = total === 0 ? [] : concerns.flatMap((concern) => findingsOf(concern, { count: total, samples }));
  return { findings, checked: total ?? 0, total };
}

async function runScan(crd: Crd, scan: Scan, source: ObjectSource, options: EvaluateOptions): Promise<Report> {
  try {
    for await (const page of source.pages(crd, scan.reading, options.signal)) {
      scan.expectPage(page);
      for (const object of page.objects) await scan.add(object);
      options.onProgress?.(scan.checked, scan.total);
    }
    return scan.report();
  } catch (error) {
    return scan.report(messageOf(error));
  }
}

async function checkService(
  concern: Raised<ServiceConcern>,
  source: ObjectSource,
  signal?: AbortSignal,
): Promise<Report> {
  const exists = await source.hasService(concern.service, signal);
  return { ...NOTHING_FOUND, findings: exists ? [] : findingsOf(concern) };
}

function findingsOf({ rule, unproven, risks }: Raised, hit: Partial<Finding> = {}): Finding[] {
  return risks.map((risk) => ({ rule, ...risk, samples: [], ...hit, ...(unproven && { unproven }) }));
}
