import type { Api } from '../../cluster/api.ts';
import type { Crd } from '../../kube/types.ts';
import type { Guard } from '../shared/guard.ts';

export interface Finding {
  /** Public: scripts select findings by it. */
  id: string;
  /** Absent if it is about the cluster as a whole. */
  crd?: string;
  message: string;
  /** What to do, and a command that does it or gets it started. */
  fix: string;
  command?: string;
}

export interface Cluster {
  api: Api;
  guard: Guard;
  /** Every CRD, without its schemas and field managers. */
  crds: Crd[];
  /** For something that was left out, and that does not make the audit incomplete. */
  note(text: string): void;
  /** For a part that could not be checked, when the check goes on with the rest. */
  gap(message: string): void;
}

/** A check that throws makes the audit incomplete, and the others go on. */
export interface CrdCheck {
  /** What it is about, as in "could not check ...". */
  subject: string;
  run(crd: Crd, cluster: Cluster): Finding[] | Promise<Finding[]>;
}

export interface ClusterCheck {
  subject: string;
  run(cluster: Cluster): Finding[] | Promise<Finding[]>;
}
