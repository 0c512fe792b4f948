import type { Api } from '../client/api.ts';
import type { Guard } from '../cluster/guard.ts';
import type { Crd } from '../kube/types.ts';
import type { AuditFinding } from './finding.ts';

export interface ServerState {
  /** `untested`: it is installed, and a note says why it was not asked. `unknown`: a gap says what failed. */
  state: 'guarding' | 'missing' | 'not-answering' | 'untested' | 'unknown';
  /** Why it does not answer. */
  cause?: string;
}

export interface Cluster {
  api: Api;
  guard: Guard;
  server: ServerState;
  /** Whether a CRD of this name was asked about, which need not exist any more. */
  selects(crd: string): boolean;
  /** The CRDs to audit. Most are without their schemas, and all without the fields of their managers. */
  crds: Crd[];
  /** With those that `--crd` leaves out. */
  everyCrd: Crd[];
  /** When the audit began, in milliseconds since the epoch. */
  now: number;
  /** For something that was left out, and that does not make the audit incomplete. */
  note(text: string): void;
  /** For a part that could not be checked, when the check goes on with the rest. */
  gap(message: string): void;
}

/** A check that throws makes the audit incomplete, and the others go on. */
export interface CrdCheck {
  /** What it is about, as in "could not check ...". */
  subject: string;
  run(crd: Crd, cluster: Cluster): AuditFinding[] | Promise<AuditFinding[]>;
}

export interface ClusterCheck {
  subject: string;
  run(cluster: Cluster): AuditFinding[] | Promise<AuditFinding[]>;
}
