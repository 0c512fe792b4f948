import { storageVersion, writersAt } from '../kube/crd.ts';
import { switchesAround } from '../kube/late-writes.ts';
import { possiblyStoredAt, readStorageRecord } from '../kube/storage-record.ts';
import type { Crd, JsonObject, KubeObject, ObjectMeta, Schema } from '../kube/types.ts';
import { isDefaultAt } from '../schema/defaults.ts';
import { formatPath, type Path } from '../schema/path.ts';
import { type DroppedValue, prune } from '../schema/prune.ts';
import { pathOf, schemaAt } from '../schema/structure.ts';
import { distinctBy, type Hit, type Risk } from './check.ts';
import type { CrdComparison } from './comparison.ts';

export type LossRule = 'fields-pruned' | 'minor-fields-pruned';

/** How a loss comes about, and what that makes of it. */
export interface LossWay {
  /** What a finding says of it. */
  label: { version?: string; reason?: string };
  /** The loss takes a write through this version, so it is minor for an object that nobody writes there. */
  through?: string;
  /** The loss needs an object that is still stored at an old version. */
  applies?(metadata: ObjectMeta): boolean;
  /** Every loss is minor. */
  minor?: boolean;
}

/** Finds the values that one schema keeps and another drops. */
export interface LossTrial extends LossWay {
  from: Schema;
  to: Schema;
  /** The storage version's old schema, whose defaults come back on every read. */
  storage: Schema;
  /** The schemas of the versions at which other readings already look for the same loss. */
  seenIn?: Schema[];
}

export interface LossCheck extends LossTrial {
  /** Where the diff shows that a value may be lost. */
  paths: Path[];
}

/** For values that pass from version `from` of the old CRD to version `to` of the new one. */
export function lossCheck(comparison: CrdComparison, from: string, to: string, way: LossWay): LossCheck {
  const { before, after } = comparison;
  const schemas = { from: schemaAt(before, from), to: schemaAt(after, to) };
  const paths = comparison.shapeDiff(schemas.from, schemas.to).lost;
  return { ...schemas, storage: schemaAt(before, storageVersion(before)), paths, ...way };
}

/** A label edit with kubectl is enough to cause such a loss, whichever version the object's own writers use. */
export function throughKubectl(version: string): LossWay {
  return { label: { reason: `on a write through ${version}, the preferred version, which kubectl uses` } };
}

/** Only the storage record can tell that an object has been rewritten since `version` was the storage version. */
export function stillStoredAt(crd: Crd, version: string): LossWay['applies'] {
  if (!readStorageRecord(crd) || version === storageVersion(crd)) return undefined;
  const [storedAt, around] = [possiblyStoredAt(crd), switchesAround(crd)];
  return (metadata) =>
    storedAt(metadata.resourceVersion).includes(version) || around(metadata).some(({ from }) => from.includes(version));
}

export function lossRisks(checks: LossCheck[]): Risk<LossRule>[] {
  return onePerPath(checks.flatMap((check) => check.paths.map((path) => lossAt(check, path))));
}

export function lossHits(
  checks: LossTrial[],
  object: KubeObject,
  isWanted = (_: Path): boolean => true,
): Hit<LossRule>[] {
  const hits = checks.flatMap((check) =>
    droppedValues(check, object).flatMap((dropped): Hit<LossRule>[] => {
      const path = pathOf(check.from, dropped.location);
      if (!isWanted(path)) return [];
      return [lossAt({ ...check, minor: check.minor || isMinorFor(check, object, dropped) }, path)];
    }),
  );
  return onePerPath(hits);
}

function lossAt({ label, minor }: LossWay, path: Path): Risk<LossRule> {
  const rule = minor || path[0] === 'status' ? 'minor-fields-pruned' : 'fields-pruned';
  return { rule, ...label, path: formatPath(path) };
}

function isMinorFor({ through, from, storage }: LossTrial, object: KubeObject, dropped: DroppedValue): boolean {
  if (through !== undefined && writersAt(object.metadata, through).length === 0) return true;
  return [from, storage].some((schema) => isDefaultAt(schema, dropped.location, dropped.value));
}

/** The first loss at each path that is not minor, or else the first. */
function onePerPath(losses: Risk<LossRule>[]): Risk<LossRule>[] {
  const major = losses.filter(({ rule }) => rule === 'fields-pruned');
  return distinctBy([...major, ...losses], ({ path }) => path);
}

function droppedValues({ from, to, applies, seenIn = [] }: LossTrial, object: KubeObject): DroppedValue[] {
  if (applies?.(object.metadata) === false) return [];
  const content = object as JsonObject;
  // Most objects lose nothing, which one pass shows.
  if (prune(content, to).losses.length === 0) return [];
  const droppedFrom = (value: JsonObject): DroppedValue[] => prune(prune(value, from).object, to).losses;
  const seen = seenIn.flatMap((schema) => droppedFrom(prune(content, schema).object));
  const reported = new Set(seen.map(({ location }) => JSON.stringify(location)));
  return droppedFrom(content).filter(({ location }) => !reported.has(JSON.stringify(location)));
}
