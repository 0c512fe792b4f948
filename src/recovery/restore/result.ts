import type { Failure } from '../../cluster/failures.ts';
import { type Dependents, tallyDependents } from '../dependents.ts';

/** Stands in a failure for the name of an object. */
export const THE_CRD = 'the CRD';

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
  /** Objects that count as restored or unchanged, and still differ from the copy at these paths. */
  differences: { object: string; paths: string[] }[];
  /** How many objects that stayed in the cluster were pointed at their restored owners. */
  relinked: number;
  /** What the objects owned when they were saved, and the cluster no longer has. */
  lostDependents: Dependents;
  notes: string[];
}

export function emptyResult({ crd, path, notes = [] }: { crd: string; path: string; notes?: string[] }): Restored {
  const objects = { restored: 0, unchanged: 0, kept: [], failures: [], differences: [] };
  return {
    crd,
    path,
    crdCreated: false,
    ...objects,
    relinked: 0,
    lostDependents: tallyDependents([]),
    notes: [...notes],
  };
}

export function giveUp(result: Restored, cause: string): Restored {
  result.failures.push({ object: THE_CRD, cause: `${cause}; none of its objects is restored` });
  return result;
}
