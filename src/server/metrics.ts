import { Counter, collectDefaultMetrics, Gauge, Histogram, Registry } from 'prom-client';
import type { Hold } from '../recovery/holds/format.ts';
import { RULES } from '../rules/all.ts';
import type { CertificateStatus } from '../tls/certificates.ts';
import { type Decision, losesData } from '../verdict/decide.ts';
import type { Settings } from '../verdict/policy/policy.ts';
import type { ScanEvent } from './scans/protocol.ts';

const PREFIX = 'crd_keeper_';

const SNAPSHOT_REASONS = ['admitted', 'denied'] as const;
const SNAPSHOT_RESULTS = ['saved', 'failed'] as const;

/** The values of each label. */
type LabelValues = Record<string, readonly (string | number)[]>;

/** Every label takes its values from a fixed set, but for the `crd` of would-be denials. None holds a user's name. */
export class Metrics {
  readonly registry = new Registry();
  readonly #decisions = this.#counter('decisions_total', 'Decisions', {
    operation: ['delete', 'update'],
    verdict: ['allow', 'warn', 'approved', 'deny'],
    dry_run: ['false', 'true'],
  });
  readonly #findings = this.#counter('findings_total', 'Decisions in which a rule fired', {
    rule: RULES.map(({ id }) => id),
    action: ['deny', 'warn'],
  });
  readonly #incomplete = this.#counter('incomplete_checks_total', 'Real changes that could not be fully checked');
  readonly #losses = this.#counter('admitted_losses_total', 'Real changes that were admitted though they lose data', {
    operation: ['delete', 'update'],
  });
  readonly #stuck = this.#counter('stuck_dry_runs_total', 'Dry runs of a controller that keeps being denied');
  readonly #wouldDeny = new Counter(
    this.#named('would_deny_total', 'Real changes that only warn mode let through', ['crd', 'rule']),
  );
  readonly #rejected = this.#counter('rejected_requests_total', 'Requests that were not valid reviews', {
    code: [400, 403, 404, 413, 415],
  });
  readonly #scans = this.#counter('scans_total', 'Scans that have ended', { result: ['complete', 'failed'] });
  readonly #scanned = this.#counter('scanned_objects_total', 'Objects checked by scans that have ended');
  readonly #policyErrors = this.#counter('policy_errors_total', 'Policies that could not be read');
  readonly #snapshots = this.#counter('snapshots_total', 'Attempts to save a snapshot', {
    reason: SNAPSHOT_REASONS,
    result: SNAPSHOT_RESULTS,
  });
  readonly #snapshotBytes = this.#gauge('snapshot_bytes', 'Space that snapshots take');
  readonly #snapshotLimit = this.#gauge('snapshot_limit_bytes', 'Space that snapshots may take');
  readonly #holds = this.#gauge('holds', 'CRDs that have a hold', ['state']);
  readonly #ready = this.#gauge('ready', '1 while /readyz answers 200');
  readonly #mode = this.#gauge('mode', "1 for the policy's mode, and 0 for the other", ['mode']);
  readonly #grantCurrent = this.#gauge('grant_current', '0 while the role that follows the CRDs cannot be updated');
  readonly #policies = this.#gauge('admission_policy_present', "1 while the install's admission policies are bound");
  readonly #running = this.#gauge('scans_running', 'Scans under way');
  readonly #expiry = this.#gauge('certificate_expiry_timestamp_seconds', 'When it expires', ['certificate']);
  readonly #registered = this.#gauge('webhook_registered', '1 if it names this server', ['configuration']);
  readonly #policyValid = this.#gauge('policy_valid', '0 while the latest policy is not the one in force');
  readonly #policyVersion = this.#gauge('policy_resource_version', 'Of the policy ConfigMap that was last read');
  readonly #reviewSeconds = new Histogram({
    ...this.#named('review_duration_seconds', 'Time to answer a review', ['route']),
    buckets: [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
  });
  readonly #scanSeconds = new Histogram({
    ...this.#named('scan_duration_seconds', 'Time that a scan took'),
    buckets: [0.05, 0.25, 1, 2.5, 10, 30, 120, 600],
  });

  /** Memory, CPU and the like. */
  includeProcess(): void {
    collectDefaultMetrics({ register: this.registry, prefix: PREFIX, eventLoopMonitoringPrecision: 100 });
  }

  decided(decision: Decision, dryRun: boolean): void {
    const { change, verdict, rulings } = decision;
    this.#decisions.inc({ operation: change.type, verdict, dry_run: String(dryRun) });
    const fired = new Map(rulings.map(({ rule, action }) => [rule + action, { rule, action }]));
    for (const labels of fired.values()) this.#findings.inc(labels);
    if (dryRun) return;
    if (rulings.some(({ rule }) => rule === 'check-incomplete')) this.#incomplete.inc();
    if (decision.takesEffect && losesData(decision)) this.#losses.inc({ operation: change.type });
    if (decision.softened) this.#countWouldDeny(decision);
  }

  stuckDryRun(): void {
    this.#stuck.inc();
  }

  snapshotTaken(reason: (typeof SNAPSHOT_REASONS)[number], result: (typeof SNAPSHOT_RESULTS)[number]): void {
    this.#snapshots.inc({ reason, result });
  }

  snapshotSpace(usedBytes: number, limitBytes: number): void {
    this.#snapshotBytes.set(usedBytes);
    this.#snapshotLimit.set(limitBytes);
  }

  holdsInForce(holds: Hold[]): void {
    this.#holds.set({ state: 'deleting' }, holds.filter(({ deleting }) => deleting).length);
    this.#holds.set({ state: 'lost' }, holds.filter(({ lost }) => lost).length);
    this.#holds.set({ state: 'recreated' }, holds.filter(({ lost }) => lost?.recreated).length);
  }

  ready(isReady: boolean): void {
    this.#ready.set(Number(isReady));
  }

  modeInForce(current: Settings['mode']): void {
    for (const mode of ['enforce', 'warn']) this.#mode.set({ mode }, Number(mode === current));
  }

  grantCurrent(isCurrent: boolean): void {
    this.#grantCurrent.set(Number(isCurrent));
  }

  policiesPresent(arePresent: boolean): void {
    this.#policies.set(Number(arePresent));
  }

  reviewed(route: string, seconds: number): void {
    this.#reviewSeconds.observe({ route }, seconds);
  }

  rejected(code: number): void {
    this.#rejected.inc({ code });
  }

  scanEvent(event: ScanEvent): void {
    if (event.type === 'load') this.#running.set(event.running);
    if (event.type !== 'ended') return;
    this.#scans.inc({ result: event.result });
    this.#scanned.inc(event.objects);
    this.#scanSeconds.observe(event.seconds);
  }

  policyRead(valid: boolean, resourceVersion?: string): void {
    this.#policyValid.set(Number(valid));
    if (!valid) this.#policyErrors.inc();
    if (resourceVersion) this.#policyVersion.set(Number(resourceVersion));
  }

  certificates({ servingExpiry, caExpiry, registered }: CertificateStatus): void {
    if (servingExpiry) this.#expiry.set({ certificate: 'serving' }, servingExpiry.getTime() / 1000);
    if (caExpiry) this.#expiry.set({ certificate: 'ca' }, caExpiry.getTime() / 1000);
    for (const [configuration, is] of Object.entries(registered)) this.#registered.set({ configuration }, Number(is));
  }

  #countWouldDeny({ change, rulings }: Decision): void {
    const rules = new Set(rulings.filter(({ wouldDeny }) => wouldDeny).map(({ rule }) => rule));
    for (const rule of rules) this.#wouldDeny.inc({ crd: change.before.metadata.name, rule });
  }

  #named(name: string, help: string, labelNames: string[] = []): Named {
    return { name: PREFIX + name, help, labelNames, registers: [this.registry] };
  }

  /** Every series starts at zero, because Prometheus sees no increase in a series that first appears at one. */
  #counter(name: string, help: string, values: LabelValues = {}): Counter {
    const counter = new Counter(this.#named(name, help, Object.keys(values)));
    for (const labels of combinationsOf(values)) counter.inc(labels, 0);
    return counter;
  }

  #gauge(name: string, help: string, labelNames?: string[]): Gauge {
    return new Gauge(this.#named(name, help, labelNames));
  }
}

function combinationsOf(values: LabelValues): Record<string, string | number>[] {
  let combinations = [{}];
  for (const [label, choices] of Object.entries(values)) {
    combinations = combinations.flatMap((labels) => choices.map((choice) => ({ ...labels, [label]: choice })));
  }
  return combinations;
}

interface Named {
  name: string;
  help: string;
  labelNames: string[];
  registers: Registry[];
}
