import type { Check, Hit } from '../impact/check.ts';
import type { Change, Crd } from '../kube/types.ts';
import type { Example } from './example.ts';

export type Action = 'deny' | 'warn' | 'ignore';

/** A finding, and what else its sentence and its advice are made from. */
export interface Facts extends Hit<string> {
  change: Change;
  /** The CRD before the change, and its name. */
  before: Crd;
  crd: string;
  /** Absent where objects were not consulted, or exist but could not be counted. */
  count?: number;
  /** The first few objects, as `namespace/name`. */
  samples: string[];
  /** Such as "42 Certificates (prod/api, prod/web, ops/vault and 39 more)". */
  objects: string;
  /** Such as "spec.size at v1". */
  field: string;
  /** "will" for a change that is being made, and "would" for one that is denied or only checked. */
  would: 'would' | 'will';
  /** How far the check got. With `retry`, the same request may get further. */
  progress: { complete: boolean; checked: number; total?: number; retry?: boolean };
}

/** A remark, or the purpose of a command. */
export interface Advice {
  text: string;
  command?: string;
}

/** What a rule may consult to excuse one of its findings. */
export interface ExcuseContext {
  change: Change;
  servedVersions: 'always' | 'in-use';
  /** Milliseconds since the epoch. */
  now: number;
}

/** Everything about one rule. The policy's keys, the table in docs/denied.md and a test are derived from these. */
export interface Rule<Id extends string = string> {
  id: Id;
  default: 'deny' | 'warn';
  /** The rule has no policy key, and no approval lifts it. */
  fixed?: boolean;
  /** The server takes a snapshot before it admits a change with such a finding. */
  losesData?: boolean;
  /** The same, though nothing that was stored is lost. */
  changesValues?: boolean;
  /** When it fires, for the reference. */
  summary: string;
  /**
   * Its own logic, which is pure and cheap, since it runs on the thread that answers reviews. The rules that share
   * the analysis of schemas in `impact/` have none, and neither do those that the server raises itself.
   */
  checks?(change: Change): Check<Id>[];
  /** Whether this finding is at most a warning. */
  excuses?(finding: Hit<string> & { count?: number }, context: ExcuseContext): boolean;
  /** What a finding means, on one line, without the rule's id. */
  sentence(facts: Facts): string;
  /** The ways forward from a denial, safest first. An approval is offered after them. */
  advice(facts: Facts): Advice[];
  example: Example;
}
