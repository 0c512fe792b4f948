export const EXIT = {
  /** Fine, perhaps with warnings. */
  ok: 0,
  /** Denied, or the audit found something. */
  found: 1,
  /** An error, or an incomplete check. */
  error: 2,
} as const;

export type ExitCode = (typeof EXIT)[keyof typeof EXIT];
