/** The most severe first. */
export const SEVERITIES = ['high', 'medium', 'low'] as const;
export type Severity = (typeof SEVERITIES)[number];

/**
 * High: data is unprotected, being lost or out of reach now. Medium: an ordinary next step will fail or do harm.
 * Low: housekeeping. The ids are public: scripts select findings by them.
 */
export const SEVERITY_OF = {
  'guard-missing': 'high',
  'guard-not-answering': 'high',
  'guard-holds-missing': 'high',
  'policy-invalid': 'high',
  'recent-loss': 'high',
  'stuck-terminating': 'high',
  'owner-stuck': 'high',
  'conversion-webhook-down': 'high',
  'no-version-served': 'high',
  'preferred-version-lossy': 'high',
  'helm-version-unserved': 'high',
  'sync-stuck': 'medium',
  'waiver-unexplained': 'medium',
  'guard-cannot-read': 'medium',
  'guard-limits-missing': 'medium',
  'protection-unmatched': 'medium',
  'names-refused': 'medium',
  'not-established': 'medium',
  'bound-unfit': 'medium',
  'owner-gone': 'medium',
  'stale-crd': 'medium',
  'helm-would-delete': 'medium',
  'migration-pending': 'low',
  'deprecated-version-in-use': 'low',
} as const satisfies Record<string, Severity>;

export interface AuditFinding {
  id: keyof typeof SEVERITY_OF;
  /** Absent if it is about the cluster as a whole. */
  crd?: string;
  message: string;
  /** What to do, and a command that does it or gets it started. */
  fix: string;
  command?: string;
  /** One command for these CRDs, where several have this finding with this fix. */
  commandForAll?(crds: string[]): string;
}

export interface RankedFinding extends AuditFinding {
  severity: Severity;
}

/** The most severe first, and otherwise in the order given. */
export function ranked(findings: AuditFinding[]): RankedFinding[] {
  return findings.map(({ id, ...rest }) => ({ id, severity: SEVERITY_OF[id], ...rest })).sort(bySeverity);
}

export function bySeverity(a: RankedFinding, b: RankedFinding): number {
  return SEVERITIES.indexOf(a.severity) - SEVERITIES.indexOf(b.severity);
}
