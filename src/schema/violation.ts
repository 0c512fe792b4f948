import type { Location } from './path.ts';

/** A constraint that a value fails. */
export interface Violation {
  /** From the value that was checked. The validator's results start at the object's root. */
  location: Location;
  reason: string;
  /**
   * - `stuck`: every update is refused, or every server-side apply.
   * - `ratcheted`: updates that leave the value alone pass, and creating the object again does not.
   * - `create-only`: only creating the object again is refused, on any release of Kubernetes.
   * - `unknown`: the constraint could not be run.
   */
  effect: 'stuck' | 'ratcheted' | 'create-only' | 'unknown';
  /** The source of the CEL rule that failed, if it was one. */
  rule?: string;
  wrongType?: boolean;
  /** Server-side apply fails on that type too. */
  breaksApply?: boolean;
}
