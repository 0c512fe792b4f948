import { findVersion, storageVersion } from '../kube/crd.ts';
import { jsonEqual, memoize } from '../kube/json.ts';
import { possiblyStoredAt, readStorageRecord } from '../kube/storage-record.ts';
import type { Crd, ObjectMeta, Schema, Update } from '../kube/types.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { nodeAt } from '../schema/path-tree.ts';
import { type Circumstances, findRisks, type Risk } from '../schema/risks.ts';
import { newScaleFields, type ScaleField } from '../schema/scale.ts';
import { diffShapes, type ShapeDiff } from '../schema/shape-diff.ts';
import { schemaAt } from '../schema/structure.ts';
import { type Delta, diffValidation } from '../schema/validation-diff.ts';
import type { Harm } from './concern.ts';

/** Finds the values that one schema keeps and another drops. */
export interface LossCheck {
  from: Schema;
  to: Schema;
  /** Where that can happen. */
  paths: Path[];
  label: Omit<Harm, 'path'>;
  /** The loss takes a write through this version, so it is minor for an object that nobody writes there. */
  through?: string;
  /** The storage version's old schema, whose defaults come back on every read. */
  storage: Schema;
  /** The loss needs an object that is still stored at an old version. */
  applies?(metadata: ObjectMeta): boolean;
  /** Every loss is minor. */
  minor?: boolean;
  /** The schemas of the versions at which other readings already look for the same loss. */
  seenIn?: Schema[];
}

/** The way from etcd to validation: an object is decoded at one version, and read and written at another. */
export interface Route {
  apiVersion: string;
  stored: Schema;
  served: Schema;
  /** With the status subresource, an update cannot touch `status`. */
  keepsStatus: boolean;
}

/** Finds how a write at one version newly fails. */
export interface WriteCheck {
  version: string;
  before: Route;
  after: Route;
  /** Whether decoding a stored object may give another result after the change. */
  alters: boolean;
  delta?: Delta;
  risks: Risk[];
  scale: ScaleField[];
  /** It applies to every object, and not only to those whose managedFields name the version. */
  always: boolean;
  /** It takes nothing away from writers, so a failure is at most a warning. */
  warnOnly: boolean;
  /** Names the version in findings. */
  named: boolean;
}

/** What to check on the objects as they are read at one version. */
export interface Reading {
  readAt?: string;
  losses: LossCheck[];
  writes: WriteCheck[];
}

export interface Plan {
  readings: Reading[];
  /** Risks that no reading can settle. */
  blind: Harm[];
}

const shapeDiff = memoize((from: Schema) => memoize((to: Schema): ShapeDiff => diffShapes(from, to)));

export function lostPaths(from: Schema, to: Schema): Path[] {
  return shapeDiff(from)(to).lost;
}

export function lossCheck(
  { before, after }: Update,
  from: string,
  to: string,
  rest: Pick<LossCheck, 'label' | 'through' | 'minor' | 'applies'>,
): LossCheck {
  const schemas = { from: schemaAt(before, from), to: schemaAt(after, to) };
  return {
    ...schemas,
    storage: schemaAt(before, storageVersion(before)),
    paths: lostPaths(schemas.from, schemas.to),
    ...rest,
  };
}

/** Only the storage record can tell that an object has been rewritten since `version` was the storage version. */
export function stillStoredAt(crd: Crd, version: string): LossCheck['applies'] {
  const record = readStorageRecord(crd);
  if (!record || version === storageVersion(crd)) return undefined;
  return ({ resourceVersion }) => possiblyStoredAt(crd, record, resourceVersion).includes(version);
}

export interface WriteOptions extends Pick<WriteCheck, 'version' | 'always' | 'warnOnly' | 'named'> {
  /** The version whose old schema says which failures are not new. */
  baseline: string;
  storedAt: string;
}

export function writeCheck(change: Update, { baseline, storedAt, ...options }: WriteOptions): WriteCheck {
  const before = route(change.before, storedAt, baseline);
  const after = route(change.after, storedAt, options.version);
  const diff = diffValidation(before.served, after.served);
  const risks = findRisks(after.served, diff, circumstances(before, after));
  const scale = newScaleFields(
    findVersion(change.before, baseline)?.subresources?.scale,
    findVersion(change.after, options.version)?.subresources?.scale,
  );
  const scaleRisks = scale.map(({ path, reason }): Risk => ({ path, reason, sticks: 'yes', isRule: false }));
  const { lost, defaulted } = shapeDiff(before.stored)(after.stored);
  const alters = lost.length + defaulted.length > 0;
  return { ...options, before, after, alters, delta: diff.delta, risks: [...risks, ...scaleRisks], scale };
}

function circumstances(before: Route, after: Route): Circumstances {
  const altered = (stage: 'stored' | 'served'): Circumstances['alterations'][number] => ({
    ...shapeDiff(before[stage])(after[stage]),
    schema: after[stage],
  });
  const isSwapped = (path: Path): boolean =>
    !jsonEqual(nodeAt(before.served, path)?.default, nodeAt(after.served, path)?.default);
  const onWrite = ({ stored, served }: Route): Path[] => shapeDiff(stored)(served).defaulted;
  // A default that only a write adds was never stored, so it goes when the schema drops or changes it.
  const withdrawn = { lost: onWrite(before).filter(isSwapped), defaulted: [], schema: after.served };
  return {
    alterations: [altered('served'), ...(after.stored === after.served ? [] : [altered('stored'), withdrawn])],
    defaultedOnWrite: onWrite(after),
    newlyDefaultedOnWrite: onWrite(after).filter(isSwapped),
  };
}

function route(crd: Crd, storedAt: string, version: string): Route {
  return {
    apiVersion: `${crd.spec.group}/${version}`,
    stored: schemaAt(crd, storedAt),
    served: schemaAt(crd, version),
    keepsStatus: findVersion(crd, version)?.subresources?.status !== undefined,
  };
}

/** The risks of a reading that cannot be made, because no served version shows the data. */
export function unreadable(version: string, paths: Path[]): Harm[] {
  return paths.map((path) => ({
    version,
    path: formatPath(path),
    reason: 'is changed, but cannot be read as it is stored',
  }));
}

export function riskyPaths({ losses, writes }: Reading): Path[] {
  return [...losses.flatMap(({ paths }) => paths), ...writes.flatMap(({ risks }) => risks.map(({ path }) => path))];
}
