import { findVersion } from '../kube/crd.ts';
import { jsonEqual } from '../kube/json.ts';
import type { Crd, Schema } from '../kube/types.ts';
import { type Alterations, constraintsAtRisk, type RatedConstraint } from '../schema/constraints-at-risk.ts';
import type { Path } from '../schema/path.ts';
import { nodeAt } from '../schema/path-tree.ts';
import { newScaleFields, type ScaleField } from '../schema/scale.ts';
import { schemaAt } from '../schema/structure.ts';
import { type Delta, diffValidation } from '../schema/validation-diff.ts';
import type { CrdComparison } from './comparison.ts';
import { type MergeChange, mergeChanges } from './merging.ts';

/** Older API servers do not ratchet a write to the status subresource. */
export const RATCHETS_STATUS_SINCE = 33;

/** The way from etcd to validation: an object is decoded at one version, and read and written at another. */
export interface WritePath {
  apiVersion: string;
  stored: Schema;
  served: Schema;
  /** With the status subresource, an update cannot touch `status`. */
  hasStatusSubresource: boolean;
}

export interface WriteOptions {
  version: string;
  /** The version whose old schema says which violations are not new. */
  baseline: string;
  storedAt: string;
  /** It applies to every object, and not only to those whose managedFields name the version. */
  always: boolean;
  /** The version takes nothing away from writers, so a violation is at most a warning. */
  warnOnly: boolean;
  /** Findings name the version. */
  named: boolean;
}

/** Finds how a write at one version newly fails. */
export interface WriteTrial extends WriteOptions {
  before: WritePath;
  after: WritePath;
  /** Whether decoding a stored object may give another result after the change. */
  alters: boolean;
  /** Whether status writes run every rule, and all constraints on `status`, without ratcheting. */
  strictStatus: boolean;
  delta?: Delta;
  /** Whether any CEL rule is at risk. */
  withRules: boolean;
  scale: ScaleField[];
  merging: MergeChange[];
}

export interface WriteCheck extends WriteTrial {
  /** What the diff shows that a write may newly fail. */
  constraints: RatedConstraint[];
}

export function writeCheck(comparison: CrdComparison, options: WriteOptions): WriteCheck {
  const { version, baseline, storedAt } = options;
  const before = writePath(comparison.before, storedAt, baseline);
  const after = writePath(comparison.after, storedAt, version);
  const diff = diffValidation(before.served, after.served);
  const scale = newScaleFields(
    findVersion(comparison.before, baseline)?.subresources?.scale,
    findVersion(comparison.after, version)?.subresources?.scale,
  );
  const constraints = [
    ...constraintsAtRisk(after.served, diff, alterations(comparison, before, after)),
    ...scale.map(({ path, reason }): RatedConstraint => ({ path, reason, sticks: 'yes', isRule: false })),
  ];
  const { lost, defaulted } = comparison.shapeDiff(before.stored, after.stored);
  const alters = lost.length + defaulted.length > 0;
  const strictStatus = after.hasStatusSubresource && comparison.kubernetes < RATCHETS_STATUS_SINCE;
  const merging = options.warnOnly ? [] : mergeChanges(before.served, after.served);
  const withRules = constraints.some(({ isRule }) => isRule);
  return { ...options, before, after, alters, strictStatus, delta: diff.delta, withRules, constraints, scale, merging };
}

function alterations(comparison: CrdComparison, before: WritePath, after: WritePath): Alterations {
  const alteredWhen = (stage: 'stored' | 'served'): Alterations['onRead'][number] => ({
    ...comparison.shapeDiff(before[stage], after[stage]),
    schema: after[stage],
  });
  const hasOtherDefault = (path: Path): boolean =>
    !jsonEqual(nodeAt(before.served, path)?.default, nodeAt(after.served, path)?.default);
  const defaultedOnWrite = ({ stored, served }: WritePath): Path[] => comparison.shapeDiff(stored, served).defaulted;
  // A default that only a write adds was never stored, so it goes when the schema drops or changes it.
  const withdrawn = { lost: defaultedOnWrite(before).filter(hasOtherDefault), defaulted: [], schema: after.served };
  return {
    onRead: [alteredWhen('served'), ...(after.stored === after.served ? [] : [alteredWhen('stored'), withdrawn])],
    defaultedOnWrite: defaultedOnWrite(after),
    newlyDefaultedOnWrite: defaultedOnWrite(after).filter(hasOtherDefault),
  };
}

function writePath(crd: Crd, storedAt: string, version: string): WritePath {
  return {
    apiVersion: `${crd.spec.group}/${version}`,
    stored: schemaAt(crd, storedAt),
    served: schemaAt(crd, version),
    hasStatusSubresource: findVersion(crd, version)?.subresources?.status !== undefined,
  };
}
