import type { Hit, Stake } from '../impact/check.ts';
import type { RuleId } from '../rules/all.ts';

/** Equal hits, counted. */
export interface Finding extends Hit<RuleId> {
  /** How many objects it hits. Absent where objects were not consulted, or exist but could not be counted. */
  count?: number;
  /** The first few of them, as `namespace/name`. */
  samples: string[];
}

export interface Gap {
  /** Why the check did not finish. */
  cause: string;
  /** The scan goes on in the background, so a retry gets further. */
  running: boolean;
  /** The same request may pass later. */
  retry: boolean;
  /** The rules that were not settled. */
  open: Stake<RuleId>[];
}

export interface Report {
  findings: Finding[];
  /** Objects checked, out of `total` where that is known. */
  checked: number;
  total?: number;
  /** Present unless every check was settled. The counts in `findings` are then lower bounds. */
  gap?: Gap;
  /** The collection's resourceVersion, where a count settled everything. */
  countedAt?: string;
}

/** How many objects a finding names. */
export const SAMPLES = 3;

export const STILL_CHECKING = 'still checking, try again';

export const NOTHING_FOUND: Report = { findings: [], checked: 0 };

export function gapOver(open: Gap['open'], cause: string): Gap {
  return { cause, running: cause === STILL_CHECKING, retry: cause.includes('try again'), open };
}

/** One report from the parts of one check. The progress is that of the part that is furthest behind. */
export function mergeReports(reports: Report[]): Report {
  const gaps = reports.flatMap(({ gap }) => gap ?? []);
  const counted = reports.filter(({ total, gap }) => total !== undefined || gap?.running);
  return {
    findings: reports.flatMap(({ findings }) => findings),
    checked: counted.length > 0 ? Math.min(...counted.map(({ checked }) => checked)) : 0,
    total: counted.find(({ total }) => total !== undefined)?.total,
    countedAt: reports.find(({ countedAt }) => countedAt)?.countedAt,
    gap: gaps[0] && { ...(gaps.find(({ running }) => !running) ?? gaps[0]), open: gaps.flatMap(({ open }) => open) },
  };
}
