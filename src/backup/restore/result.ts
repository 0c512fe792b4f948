import type { Failure } from '../../cluster/failures.ts';

export interface Restored {
  crd: string;
  path: string;
  crdCreated: boolean;
  restored: number;
  /** Objects that the cluster has as they were saved. */
  unchanged: number;
  /** Objects that the cluster has with other content, which was not overwritten. */
  kept: string[];
  failures: Failure[];
  notes: string[];
}
