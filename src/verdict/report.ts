import type { Hit, Stake } from '../impact/check.ts';
import type { RuleId } from '../rules/all.ts';
import { messageOf } from '../util/errors.ts';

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

export const NOTHING_FOUND: Report = { findings: [], checked: 0 };

/** The same request may pass later. The message has the words "try again". */
export class TryAgain extends Error {}

export class StillChecking extends TryAgain {
  /** `obstacle` is what has gone wrong so far, if anything has. */
  constructor(obstacle?: string) {
    super(`still checking, try again${obstacle ? ` (held up because ${obstacle})` : ''}`);
  }
}

/** `cause` is an error or a phrase. Only a `TryAgain` invites a retry. */
export function gapOver(open: Gap['open'], cause: unknown): Gap {
  return { cause: messageOf(cause), running: cause instanceof StillChecking, retry: cause instanceof TryAgain, open };
}

/** The check has finished, but cannot prove that it saw everything. That is at most a warning. */
export function doubtOver(open: Gap['open'], cause: string): Gap {
  return gapOver(
    open.map((stake) => ({ ...stake, unproven: true })),
    cause,
  );
}

/** One report from the parts of one check. The progress is that of the part that is furthest behind. */
export function mergeReports(reports: Report[]): Report {
  const gaps = reports.flatMap(({ gap }) => gap ?? []);
  // The cause to name is one that can deny, and among those one that no retry will lift.
  const weight = ({ open, retry }: Gap): number => (open.every(({ unproven }) => unproven) ? 0 : 2) + Number(!retry);
  const [gravest] = gaps.toSorted((a, b) => weight(b) - weight(a));
  const counted = reports.filter(({ total, gap }) => total !== undefined || gap?.running);
  return {
    findings: reports.flatMap(({ findings }) => findings),
    checked: counted.length > 0 ? Math.min(...counted.map(({ checked }) => checked)) : 0,
    total: counted.find(({ total }) => total !== undefined)?.total,
    countedAt: reports.find(({ countedAt }) => countedAt)?.countedAt,
    gap: gravest && { ...gravest, open: gaps.flatMap(({ open }) => open) },
  };
}
