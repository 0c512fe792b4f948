import type { Failure } from '../cluster/failures.ts';
import { type Dependents, tallyDependents } from './dependents.ts';

/** Stands in a failure for the name of an object. */
export const THE_CRD = 'the CRD';

/** What became of one loss. It is taken back if there are no `failures`. */
export interface Recovered {
  crd: string;
  /** The copies that were used. */
  paths: string[];
  crdCreated: boolean;
  schemaPutBack: boolean;
  /** Objects that were created, overwritten or filled in. */
  restored: number;
  /** Objects that the cluster has as they were saved. */
  unchanged: number;
  /** Objects that the cluster has with other content, which was not overwritten. */
  kept: string[];
  /** After an update: the objects that were given their values, and those that showed them again with no write. */
  values?: { written: number; intact: number };
  failures: Failure[];
  /** Objects that count as restored or unchanged, and still differ from the copy at these paths. */
  differences: { object: string; paths: string[] }[];
  /** The dependents that were detached so that Terminating objects could be released. */
  detached?: Dependents;
  /** How many objects that stayed in the cluster were pointed at their restored owners. */
  relinked: number;
  /** What the objects owned when they were saved, and the cluster no longer has. */
  lostDependents: Dependents;
  holdEnded: boolean;
  notes: string[];
}

export function emptyResult(crd: string, paths: string[] = [], notes: string[] = []): Recovered {
  const objects = { restored: 0, unchanged: 0, kept: [], failures: [], differences: [] };
  const dependents = { relinked: 0, lostDependents: tallyDependents([]), holdEnded: false };
  return { crd, paths, crdCreated: false, schemaPutBack: false, ...objects, ...dependents, notes };
}

export function giveUp(result: Recovered, cause: string): Recovered {
  result.failures.push({ object: THE_CRD, cause });
  return result;
}

/** Whether the run wrote anything for this loss, or would have but for a dry run. */
export function changedAnything(result: Recovered): boolean {
  const { crdCreated, schemaPutBack, restored, values, relinked, holdEnded } = result;
  return crdCreated || schemaPutBack || holdEnded || restored + relinked + (values?.written ?? 0) > 0;
}
